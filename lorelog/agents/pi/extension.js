import { execFile } from "node:child_process";

function show(context, ...answers) {
  const notices = answers.map((answer) => answer.notice).filter(Boolean);
  if (notices.length && context.hasUI) context.ui.notify(notices.join("\n"), "info");
}

export default async function (pi) {
  let opening = Promise.resolve({});
  let typed = "";

  const placeOf = (context) => ({
    session_id: context.sessionManager.getSessionId(),
    transcript_path: context.sessionManager.getSessionFile(),
    cwd: context.cwd,
  });

  // pi reports a resumed session as a startup, but only that one has its file already.
  pi.on("session_start", (event, context) => {
    const place = placeOf(context);
    const resumed = event.reason !== "fork" && existsSync(place.transcript_path ?? "");
    opening = ring("SessionStart", place, { source: resumed ? "resume" : "startup" });
  });

  pi.on("session_compact", (_, context) => {
    opening = ring("SessionStart", placeOf(context), { source: "compact" });
  });

  pi.on("input", ({ text }) => void (typed = text));

  pi.on("before_agent_start", async (event, context) => {
    // The session keeps a command's template, and not the line that the person typed.
    const command = typed.startsWith("/") && typed !== event.prompt ? typed : "";
    typed = "";
    if (command) pi.appendEntry("lorelog-command", command);
    const prompt = command || event.prompt;
    const frame = await opening;
    opening = Promise.resolve({});
    const digest = await ring("UserPromptSubmit", placeOf(context), { prompt });
    show(context, frame, digest);
    const content = joined([frame.text, digest.text]);
    return content ? { message: { customType: "lorelog", content, display: false } } : undefined;
  });

  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    const text = await aboutTool(placeOf(context), toolName, input, textOf(content), isError);
    return text ? { content: [...content, { type: "text", text }] } : undefined;
  });

  pi.on("agent_end", async (_, context) => show(context, await ring("Stop", placeOf(context))));
  pi.on("session_shutdown", async (_, context) => void (await ring("SessionEnd", placeOf(context))));

  // With an install in two scopes, the second registration is refused.
  if (hasServer()) await offerTools(pi).catch(() => {});
}

/** pi 0.x has no MCP, so there each tool is registered by itself, and asks the server once. */
async function offerTools(pi) {
  const [command, ...args] = LORELOG.server;
  if (pi.registerMcpServer) {
    return pi.registerMcpServer("lorelog", { command, args, exposure: "direct" });
  }
  for (const { name, description, inputSchema } of (await askServer("tools/list", {})).tools) {
    const execute = async (_id, input, signal, _update, { cwd }) => {
      const result = await askServer("tools/call", { name, arguments: input }, { cwd, signal });
      if (result.isError) throw new Error(textOf(result.content));
      return { content: result.content, details: {} };
    };
    const tool = { name: `mcp__lorelog__${name}`, label: name, description, execute };
    pi.registerTool({ ...tool, parameters: inputSchema });
  }
}

async function askServer(method, params, options = {}) {
  const [command, ...args] = LORELOG.server;
  const opening = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "pi" } };
  const requests = [
    { jsonrpc: "2.0", id: 1, method: "initialize", params: opening },
    { jsonrpc: "2.0", id: 2, method, params },
  ];
  const output = await new Promise((resolve, reject) => {
    const finish = (error, printed) => (error ? reject(error) : resolve(printed));
    const { stdin } = execFile(command, args, { timeout: 30_000, ...options }, finish);
    stdin.on("error", () => {});
    stdin.end(requests.map((request) => `${JSON.stringify(request)}\n`).join(""));
  });
  const { result, error } = JSON.parse(output.trim().split("\n").at(-1));
  if (error) throw new Error(error.message);
  return result;
}
