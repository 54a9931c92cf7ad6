// guard's plugin for one run of opencode. launch.py puts `const RUN = {...}` before it, and profile.py reads it.
import { spawn } from "node:child_process"
import { appendFileSync } from "node:fs"

// Waits for guard. If guard does not answer, the call or the request fails.
const ask = (payload) =>
  new Promise((resolve, reject) => {
    const hook = spawn("/bin/sh", ["-c", `exec ${RUN.hook}`], { stdio: ["pipe", "pipe", "ignore"] })
    const chunks = []
    hook.stdout.on("data", (chunk) => chunks.push(chunk))
    hook.stdin.on("error", reject)
    hook.on("error", reject)
    hook.on("close", (code) =>
      code === 0 ? resolve(Buffer.concat(chunks).toString()) : reject(new Error("guard did not answer.")),
    )
    hook.stdin.end(JSON.stringify(payload))
  }).then((answer) => JSON.parse(answer || "{}"))

const askLeave = async (payload) => {
  const { deny } = await ask(payload)
  if (deny) throw new Error(deny)
}

// opencode does not wait for an event's handler. Written at once, an event still reaches guard before what follows it.
const tell = (record) => appendFileSync(RUN.events, JSON.stringify(record) + "\n", { mode: 0o600 })

export const Guard = async ({ client }) => {
  const adviceByPart = new Map() // For the calls that failed, which have no hook in which to add to their result.
  let lastSignOfLife = 0
  await ask({ hook: "start" }).catch(() => {}) // opencode would go on without a plugin that fails to load.
  return {
    "shell.env": async (_, { env }) => void Object.assign(env, RUN.usersEnv),

    "chat.params": ({ sessionID, agent, model }) =>
      askLeave({ hook: "request", sessionID, agent, model: model.id }),

    "tool.execute.before": (call, { args }) => askLeave({ hook: "before", ...call, args }),

    "tool.execute.after": async ({ sessionID, callID }, result) => {
      if (!result) return
      const { output, content, isError, metadata } = result // An MCP tool's has `content`.
      const state = { output, content, isError, metadata: { exit: metadata?.exit } }
      const { advice } = await ask({ hook: "after", sessionID, callID, state })
      if (advice && Array.isArray(content)) content.push({ type: "text", text: advice })
      else if (advice) result.output += `\n\n${advice}`
    },

    "experimental.chat.messages.transform": async (_, { messages }) => {
      const failed = (message) => message.parts.filter((part) => part.state?.status === "error")
      const latest = messages.slice(-1).flatMap(failed).at(-1)
      if (latest && !adviceByPart.has(latest.id))
        adviceByPart.set(latest.id, (await ask({ hook: "failed", sessionID: latest.sessionID })).advice)
      for (const part of messages.flatMap(failed)) {
        const advice = adviceByPart.get(part.id)
        if (advice) part.state = { ...part.state, error: `${part.state.error}\n\n${advice}` }
      }
    },

    event: async ({ event: { type, properties = {} } }) => {
      const { id, sessionID, part, status, info, error } = properties
      if (type === "permission.asked") {
        // Nobody is here to say yes. A subagent's request never reaches guard, and the turn would hang on it.
        const path = { id: sessionID, permissionID: id }
        await client.postSessionIdPermissionsPermissionId({ path, body: { response: "reject" } })
      } else if (part?.type === "step-finish") tell({ event: "usage", sessionID, tokens: part.tokens, reason: part.reason })
      else if (part?.state?.status === "error")
        tell({ event: "failed", sessionID, callID: part.callID, tool: part.tool, state: part.state })
      else if (type === "session.status" && status.type !== "busy") tell({ event: status.type, sessionID, message: status.message })
      else if (type === "session.created") tell({ event: "created", sessionID: info.id, parentID: info.parentID })
      else if (type === "session.compacted") tell({ event: "compacted", sessionID })
      else if (type === "session.error")
        tell({ event: "error", sessionID, name: error?.name, message: error?.data?.message, status: error?.data?.statusCode })
      else if (type === "message.updated" && info.summary === true) tell({ event: "summary", messageID: info.id })
      else if (type === "message.part.delta" && Date.now() - lastSignOfLife > 1000) {
        lastSignOfLife = Date.now() // A subagent's text does not reach guard.
        tell({ event: "writing" })
      }
    },
  }
}
