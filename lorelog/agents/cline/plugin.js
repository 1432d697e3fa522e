import { homedir } from "node:os";
import { join } from "node:path";

const { CLINE_DIR, CLINE_DATA_DIR, CLINE_SESSION_DATA_DIR } = process.env;
const DATA = CLINE_DATA_DIR || join(CLINE_DIR || join(homedir(), ".cline"), "data");
const SESSIONS = CLINE_SESSION_DATA_DIR || join(DATA, "sessions");

let place;
let frame;
/** What each prompt was given, by its message's ID. Cline stores none of it. */
const digests = new Map();

const isPrompt = ({ role, content }) => role === "user" && textOf(content).includes("<user_input");
const withText = (message, text) =>
  text ? { ...message, content: [...message.content, { type: "text", text }] } : message;

async function beforeModel({ snapshot, request }) {
  const prompts = request.messages.filter(isPrompt);
  if (!place || snapshot.parentAgentId || !prompts.length) return undefined;
  const [first, last] = [request.messages[0], prompts.at(-1)];
  frame ??= await ring("SessionStart", place, { source: "startup" });
  if (!digests.has(last.id)) {
    digests.set(last.id, await ring("UserPromptSubmit", place, { prompt: textOf(last.content) }));
  }
  const added = (message) => joined([message === first && frame.text, digests.get(message.id)?.text]);
  return { messages: request.messages.map((message) => withText(message, added(message))) };
}

async function afterTool({ toolCall, result }) {
  const tool = { run_commands: "bash", search_codebase: "grep" }[toolCall.toolName];
  if (!place || !tool || !Array.isArray(result.output)) return undefined;
  const texts = [];
  for (const { query, result: output, success } of result.output) {
    const input = { command: query, pattern: query };
    texts.push(await aboutTool(place, tool, input, String(output), !success));
  }
  return joined(texts) ? { appendContext: joined(texts) } : undefined;
}

export default {
  name: "lorelog",
  manifest: { capabilities: ["hooks"] },
  // It also runs once without a session.
  setup(_, { session, cwd, workspaceInfo }) {
    const id = session?.sessionId;
    if (!id) return;
    const transcript_path = join(SESSIONS, id, `${id}.messages.json`);
    place = { session_id: id, transcript_path, cwd: cwd ?? workspaceInfo?.rootPath };
  },
  hooks: { beforeModel, afterTool, afterRun: async () => void (place && (await ring("Stop", place))) },
};
