// __SIGNATURE__
import { execFile } from "node:child_process"

const { program, home, unprompted } = __SETTINGS__
const TOOLS = { bash: "Bash", read: "Read", edit: "Edit", write: "Write", apply_patch: "apply_patch" }

/** What Memory Core has to say about an event. Never fails. */
function hook(command, event) {
  return new Promise((resolve) => {
    const child = execFile(program, ["hook", command, "--home", home], { timeout: 10_000, windowsHide: true }, (_, out) => {
      try {
        resolve(JSON.parse(out).hookSpecificOutput.additionalContext)
      } catch {
        resolve("")
      }
    })
    child.stdin.on("error", () => {}).end(JSON.stringify(event))
  }).catch(() => "")
}

export const MemoryCore = async ({ client, directory }) => {
  const answers = new Map()
  const once = (key, ask) => answers.get(key) ?? answers.set(key, ask()).get(key)

  const sender = (id) =>
    once(id, async () => {
      const parent = (await client.session.get({ path: { id } }).catch(() => {}))?.data?.parentID
      return { cwd: directory, session_id: parent ?? id, agent_id: parent && id }
    })

  const added = ({ info }, text) => (text ? [{ type: "text", text, synthetic: true, sessionID: info.sessionID, messageID: info.id }] : [])

  return {
    // OpenCode runs any MCP tool unasked. The last rule that matches wins, so the user's own come last.
    async config(config) {
      const allowed = Object.fromEntries(unprompted.map((tool) => [`memcore_${tool}`, "allow"]))
      config.permission = { "memcore_*": "ask", ...allowed, ...config.permission }
    },

    // Asked before the prompt is saved, or the handoff would tell of this very chat.
    async "chat.message"({ sessionID }, { message, parts }) {
      const from = await sender(sessionID)
      await once(`start ${sessionID}`, () => hook(from.agent_id ? "subagent" : "session-start", { ...from, source: "startup" }))
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? part.text : [])).join("\n")
      if (prompt && !from.agent_id) answers.set(message.id, await hook("prompt", { ...from, prompt }))
    },

    // This changes only the request, so the answers reach neither the chat's title nor OpenCode's database.
    async "experimental.chat.messages.transform"(_, { messages }) {
      const [first] = messages
      if (!first) return
      const { id, sessionID } = first.info
      const handoff = first.parts.some((part) => part.type === "compaction")
        ? once(`compact ${id}`, async () => hook("session-start", { ...(await sender(sessionID)), source: "compact" }))
        : answers.get(`start ${sessionID}`)
      for (const message of messages) message.parts = [...message.parts, ...added(message, answers.get(message.info.id))]
      first.parts = [...added(first, await handoff), ...first.parts]
    },

    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (!Object.hasOwn(TOOLS, tool)) return
      const event = { tool_name: TOOLS[tool], tool_input: { command: args?.command ?? args?.patchText, file_path: args?.filePath } }
      if (tool === "bash" && result.metadata?.exit) Object.assign(event, { hook_event_name: "PostToolUseFailure", error: result.output })
      else if (tool === "bash") event.tool_response = { stdout: result.output }
      const text = await hook("tool", { ...(await sender(sessionID)), ...event })
      if (text) result.output += `\n\n<memcore-history>\n${text}\n</memcore-history>`
    },

    // OpenCode keeps only what a slash command expands to, which is not what the user said.
    async "command.execute.before"({ command, arguments: typed }, { parts }) {
      const part = parts.find((part) => part.type === "text")
      if (part) part.metadata = { ...part.metadata, memcoreCommand: `/${command} ${typed}`.trim() }
    },
  }
}
