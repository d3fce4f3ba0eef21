// A program on DeepSeek Harness's own client library. It drives the dsh that its
// argument names, and prints what it saw.
import { DeepSeekHarness } from "@deepseek-ai/dsh-sdk-client";

const harness = new DeepSeekHarness({ launch: { command: process.argv[2], args: ["--profile", "sdk"] }, maxTokens: 777 });
try {
  const first = await harness.run("delegate this");
  const { sessionId } = first;
  const second = await harness.run("and again", { sessionId });
  const third = await harness.run("go on for ever", {
    sessionId,
    onNotification({ params }) {
      if (JSON.stringify(params).includes('"text-delta"')) void harness.client.request("session/cancel", { sessionId });
    },
  });
  console.log(JSON.stringify({ first, second, third }));
} finally {
  await harness.close();
}
