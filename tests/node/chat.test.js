// Drives masthand with the protocol's own client, which refuses events that are malformed or out of order.
// tests/it/ml_commons/chat.rs starts the server, and scripts the model's replies in the order of these tests.

import assert from "node:assert/strict";
import { test } from "node:test";

import { HttpAgent } from "@ag-ui/client";

const { READY_URL, AGENT_URL } = process.env;
const openPage = { name: "open page", description: "Opens a page.", parameters: { type: "object", properties: {} } };
const roles = (agent) => agent.messages.map((message) => message.role);

test("the ready agent calls a tool and answers in its words", async () => {
  const agent = new HttpAgent({ url: READY_URL });
  agent.addMessage({ id: "u1", role: "user", content: "How are the nodes?" });
  await agent.runAgent({ context: [{ description: "Page", value: "Nodes" }] });

  assert.deepEqual(roles(agent), ["user", "assistant", "tool", "assistant"]);
  assert.equal(agent.messages[1].toolCalls[0].function.name, "get_nodes");
  assert.match(agent.messages[3].content, /^The cluster devcluster has 1 node/);
});

test("a registered agent hands a call to the client, goes on with its result, and reopens the thread", async () => {
  const agent = new HttpAgent({ url: AGENT_URL, threadId: "night-shift" });
  agent.addMessage({ id: "u1", role: "user", content: "Show me the alerts." });
  await agent.runAgent({ tools: [openPage] });
  const [call] = agent.messages.at(-1).toolCalls;
  assert.equal(call.function.name, "open page");

  agent.addMessage({ id: "t1", role: "tool", toolCallId: call.id, content: "The page is open." });
  await agent.runAgent({ tools: [openPage] });
  assert.equal(agent.messages.at(-1).content, "Here they are.");

  const reopened = new HttpAgent({ url: AGENT_URL, threadId: "night-shift" });
  await reopened.runAgent();
  assert.deepEqual(roles(reopened), ["user", "assistant", "tool", "assistant"]);
});

test("a model that fails ends the run with an error", async () => {
  const agent = new HttpAgent({ url: AGENT_URL });
  agent.addMessage({ id: "u1", role: "user", content: "Hello" });
  const errors = [];
  await agent.runAgent({}, { onRunErrorEvent: ({ event }) => void errors.push(event.message) });

  assert.match(errors.join(), /Error from remote service/);
});
