import { homedir } from "node:os";
import { resolve } from "node:path";

const DATA = process.env.XDG_DATA_HOME || resolve(homedir(), ".local", "share");
const DATABASE = resolve(DATA, "opencode", process.env.OPENCODE_DB || "opencode.db");
const MOST_SESSIONS = 200;

/** The sessions that were prompted in one directory. OpenCode tells of the others' events too. */
class Sessions {
  #known = new Map();

  constructor(directory, parentOf) {
    Object.assign(this, { directory, parentOf });
  }

  get(id) {
    return this.#known.get(id);
  }

  /** The text that goes with a prompt: the frame, if the model has none, and the digest. */
  async prompted(id, prompt) {
    const session = this.#known.get(id) ?? (await this.#open(id));
    this.#known.delete(id);
    this.#known.set(id, session);
    if (this.#known.size > MOST_SESSIONS) this.#known.delete(this.#known.keys().next().value);
    const start = session.place.agent_id ? "SubagentStart" : "SessionStart";
    const frame = session.framed ? {} : await ring(start, session.place, { source: "startup" });
    session.framed = true;
    return joined([frame.text, (await ring("UserPromptSubmit", session.place, { prompt })).text]);
  }

  async aboutTool(id, ...call) {
    return this.get(id) && aboutTool(this.get(id).place, ...call);
  }

  compacted(id) {
    if (this.get(id)) this.get(id).framed = false;
  }

  async stopped(id) {
    const place = this.get(id)?.place;
    if (place) await ring(place.agent_id ? "SubagentStop" : "Stop", place);
  }

  async end() {
    const own = [...this.#known.values()].filter(({ place }) => !place.agent_id);
    await Promise.all(own.slice(-8).map(({ place }) => ring("SessionEnd", place)));
  }

  async #open(id) {
    const parent = await this.parentOf(id).catch(() => undefined);
    const who = parent ? { session_id: parent, agent_id: id } : { session_id: id };
    const place = { ...who, transcript_path: `${DATABASE}/${id}`, cwd: this.directory };
    return { place, framed: false, notes: new Map() };
  }
}

/** OpenCode 2.x. Version 1.x calls this too, with a context that has none of these parts. */
async function setup(context) {
  if (!context.session?.hook) return undefined;
  const parentOf = async (sessionID) => (await context.session.get({ sessionID })).parentID;
  const sessions = new Sessions(context.location.directory, parentOf);

  await context.mcp.transform((servers) => {
    const server = { type: "local", command: LORELOG.server, codemode: false };
    if (hasServer()) servers.set("lorelog", server);
  });

  await context.session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
    const text = await sessions.prompted(sessionID, prompt.text);
    if (text) sessions.get(sessionID).notes.set(messageID, text);
  });

  // A note stays with its prompt. In the system text, each would void the provider's cache.
  await context.session.hook("context", ({ sessionID, messages }) => {
    for (const message of messages) {
      const text = sessions.get(sessionID)?.notes.get(message.id);
      if (text) message.content.push({ type: "text", text });
    }
  });

  await context.tool.hook("execute.after", async (event) => {
    const { content, metadata } = event.result ?? {};
    if (!Array.isArray(content)) return;
    const call = [event.tool, event.input, textOf(content), Boolean(metadata?.exit)];
    const text = await sessions.aboutTool(event.sessionID, ...call);
    if (text) event.result = { ...event.result, content: [...content, { type: "text", text }] };
  });

  const listening = new AbortController();
  const listen = async () => {
    for await (const { type, data } of context.event.subscribe({ signal: listening.signal })) {
      if (type === "session.compaction.ended") sessions.compacted(data.sessionID);
      if (/^session\.execution\.(?!started)/.test(type)) sessions.stopped(data.sessionID);
    }
  };
  listen().catch(() => {});
  return async () => {
    listening.abort();
    await sessions.end();
  };
}

/** OpenCode 1.x. */
async function server({ directory, client }) {
  const parentOf = async (id) => (await client.session.get({ path: { id } })).data.parentID;
  const sessions = new Sessions(directory, parentOf);
  return {
    async config(config) {
      const lorelog = { type: "local", command: LORELOG.server };
      if (hasServer()) config.mcp = { lorelog, ...config.mcp };
    },
    // The session keeps a command's template, and not the line that the person typed.
    async "command.execute.before"({ command, arguments: typed }, { parts }) {
      const part = parts.find(({ type }) => type === "text");
      if (part) part.metadata = { ...part.metadata, lorelog_command: [command, typed ?? ""] };
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const command = parts.find((p) => p.metadata?.lorelog_command)?.metadata.lorelog_command;
      const prompt = command ? `/${command.join(" ")}` : textOf(parts.filter((p) => !p.synthetic));
      const text = await sessions.prompted(sessionID, prompt);
      if (!text || !parts.length) return;
      const id = `${parts.at(-1).id ?? `prt_${message.id}`}_lorelog`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    async "tool.execute.after"({ sessionID, tool, args }, result) {
      if (typeof result?.output !== "string") return;
      const call = [tool, args, result.output, Boolean(result.metadata?.exit)];
      const text = await sessions.aboutTool(sessionID, ...call);
      if (text) result.output += `\n\n${text}`;
    },
    async event({ event: { type, properties } }) {
      if (type === "session.compacted") sessions.compacted(properties.sessionID);
      if (type === "session.idle") await sessions.stopped(properties.sessionID);
    },
    dispose: () => sessions.end(),
  };
}

export default { id: "lorelog", setup, server };
