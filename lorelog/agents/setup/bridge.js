import { spawn } from "node:child_process";
import { existsSync } from "node:fs";

const SEARCH_TOOLS = { grep: "Grep", glob: "Glob", find: "Glob" };
const SHELL_TOOLS = ["bash", "shell"];

/** Runs lorelog's hook. Gives the text for the model and a notice for the person; never fails. */
function ring(event, place, fields = {}) {
  return new Promise((resolve) => {
    let output = "";
    const finish = () => {
      try {
        const answer = JSON.parse(output);
        resolve({ text: answer.hookSpecificOutput?.additionalContext, notice: answer.systemMessage });
      } catch {
        resolve({});
      }
    };
    try {
      const [program, ...words] = LORELOG.hook;
      const hook = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"] });
      // After a failed start, spawn's own timeout would keep the agent from exiting.
      setTimeout(() => hook.kill(), LORELOG.timeout).unref();
      hook.on("error", finish).on("close", finish);
      hook.stdout.setEncoding("utf8").on("data", (chunk) => (output += chunk));
      hook.stdin.on("error", () => {});
      hook.stdin.end(JSON.stringify({ hook_event_name: event, ...place, ...fields }));
    } catch {
      finish();
    }
  });
}

/** What lorelog has to add to a tool's result: memories that fit a search, or an earlier fix. */
async function aboutTool(place, tool, input, output, failed) {
  const name = SHELL_TOOLS.includes(tool) ? "Bash" : SEARCH_TOOLS[tool];
  if (!name) return undefined;
  const outcome = failed ? { error: output } : { tool_response: { stdout: output, stderr: "" } };
  return (await ring("AfterTool", place, { tool_name: name, tool_input: input, ...outcome })).text;
}

const textOf = (blocks) => blocks.map((block) => block.text ?? "").join("\n");
const joined = (texts) => texts.filter(Boolean).join("\n\n");

/** Once lorelog is deleted, the agent should not be told of a server that cannot start. */
const hasServer = () => existsSync(LORELOG.server[0]);
