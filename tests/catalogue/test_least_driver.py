import pytest


@pytest.mark.parametrize(("cuda", "least", "older"), [(11, "450.80.02", "450.80.01"), (12, "525", "524.99")])
def test_the_least_driver_of_a_cuda_is_enough(cli, cuda, least, older):
    asked = ("which", "--cuda", cuda, "--channel", "pypi", "--platform", "linux-x64", "--driver")
    assert cli(*asked, least).code == 0
    refused = cli(*asked, older)
    assert refused.code == 1 and f"needs driver {least}" in " ".join(refused.out.split())
