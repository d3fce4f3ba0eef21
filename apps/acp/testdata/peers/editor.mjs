// An editor on the official ACP library. It drives the dsh that its argument names,
// and prints what it saw.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const dsh = spawn(process.argv[2], ["--profile", "acp"], { stdio: ["pipe", "pipe", "inherit"] });
const stream = ndJsonStream(Writable.toWeb(dsh.stdin), /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(dsh.stdout)));

/** @type {import("@agentclientprotocol/sdk").SessionUpdate[]} */
const updates = [];
/** @type {import("@agentclientprotocol/sdk").ToolCallUpdate[]} */
const asked = [];
const { session } = methods.agent;

const report = await client({ name: "editor" })
  .onNotification(methods.client.session.update, async ({ params: { sessionId, update }, agent }) => {
    updates.push(update);
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text" && update.content.text === "endless") {
      await agent.notify(session.cancel, { sessionId });
    }
  })
  .onRequest(methods.client.session.requestPermission, ({ params }) => {
    asked.push(params.toolCall);
    return { outcome: { outcome: "selected", optionId: params.options[0].optionId } };
  })
  .connectWith(stream, async (agent) => {
    const hello = await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
    /** @type {import("@agentclientprotocol/sdk").NewSessionRequest} */
    const place = { cwd: process.cwd(), mcpServers: [] };
    const { sessionId } = await agent.request(session.new, place);
    const prompt = (/** @type {string} */ text) => agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] });
    await agent.request(session.setMode, { sessionId, modeId: "read-only" });
    const first = await prompt("write a note");
    const second = await prompt("go on for ever");
    await agent.request(session.close, { sessionId });
    const live = updates.splice(0);
    const listed = await agent.request(session.list, { cwd: place.cwd });
    const loaded = await agent.request(session.load, { sessionId, ...place });
    await agent.request(session.close, { sessionId });
    return { hello, first, second, live, asked, listed, loaded, replayed: updates };
  });

dsh.stdin.end();
const [exitCode] = await once(dsh, "exit");
console.log(JSON.stringify({ ...report, exitCode }));
