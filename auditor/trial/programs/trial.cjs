// The trial of an npm package: node trial.cjs require|import NAME [models [PROVIDER]]
const [, , how, name, models, provider] = process.argv;
const answer = (...words) => console.log("\nort-audit:", ...words);

async function main() {
  const ort = how === "import" ? await import(name) : require(name);
  if (!models) return;
  // Old releases have no versions.
  answer("version", ...Object.values(ort.env.versions ?? {}));
  const options = provider
    ? { executionProviders: ["cuda"], extra: { session: { disable_cpu_ep_fallback: "1" } } }
    : undefined;
  const session = await ort.InferenceSession.create("good.onnx", options);
  const inputs = { [session.inputNames[0]]: new ort.Tensor("float32", [1, 2, 3], [1, 3]) };
  answer("numbers", ...(await session.run(inputs)).Y.data);
  await session.release?.();
  try {
    await ort.InferenceSession.create("bad.onnx");
    answer("accepted");
  } catch (error) {
    // These are faults on the way to the message.
    if (error instanceof TypeError || error instanceof ReferenceError) throw error;
    answer("refused");
  }
}

main().then(
  () => answer("done"),
  (error) => {
    console.error(String(error?.stack ?? error).split("\n").slice(0, 6).join("\n"));
    process.exit(1);
  },
);
