export default function (pi) {
  let opening = Promise.resolve({});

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

  pi.on("before_agent_start", async (event, context) => {
    const frame = await opening;
    opening = Promise.resolve({});
    const digest = await ring("UserPromptSubmit", placeOf(context), { prompt: event.prompt });
    const warning = frame.warning ?? digest.warning;
    if (warning && context.hasUI) context.ui.notify(warning, "warning");
    const content = joined([frame.text, digest.text]);
    return content ? { message: { customType: "lorelog", content, display: false } } : undefined;
  });

  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    const text = await aboutTool(placeOf(context), toolName, input, textOf(content), isError);
    return text ? { content: [...content, { type: "text", text }] } : undefined;
  });

  pi.on("agent_end", async (_, context) => void (await ring("Stop", placeOf(context))));
  pi.on("session_shutdown", async (_, context) => void (await ring("SessionEnd", placeOf(context))));

  // pi 0.x has no MCP. With an install in two scopes, the second registration is refused.
  const [command, ...args] = LORELOG.server;
  try {
    if (hasServer()) pi.registerMcpServer?.("lorelog", { command, args, exposure: "direct" });
  } catch {}
}
