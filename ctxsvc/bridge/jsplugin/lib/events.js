// The harness's events, turned from what crosses to guests into what a listener of DeepSeek Harness expects, and back.
const host = require('host')
const registry = require('registry')
const { missing } = require('errors')
const { agentOf, executionOf, textOf } = require('services')

const blocks = text => [{ type: 'text', text }]
const notesOf = messages => messages?.map(message => textOf(message.content))
const next = convert => async () => convert(await host.call('events.next'))

function resultOf({ text, value, error }) {
  const content = blocks(text ?? (typeof value === 'string' ? value : JSON.stringify(value)))
  if (!error) return { isError: false, content, value }
  return { isError: true, content, error: { message: error.message, code: error.code, info: { code: error.code } } }
}

function decisionOf({ deny, ask, reason }) {
  return deny || ask ? { kind: deny ? 'deny' : 'ask', reason } : { kind: 'allow' }
}

function reviewOf({ block, text, value, notes }) {
  const additionalContexts = notes?.map(note => ({ role: 'user', content: blocks(note) }))
  if (block) return { kind: 'block', feedback: blocks(block), additionalContexts }
  return { kind: 'accept', content: text === undefined ? undefined : blocks(text), value, additionalContexts }
}

const messageOf = ({ from, text }) => ({ role: 'user', source: { kind: from }, content: blocks(text) })

function stepOf({ agent, input = [], error, ...rest }, call) {
  return { ...rest, agent: agentOf(agent), messages: input.map(messageOf), error, failure: error, signal: call.signal }
}

const notice = async (listener, event, call) => {
  await listener({ ...stepOf(event, call), source: event.resumed ? 'resume' : 'startup' })
}

const adapters = {
  async 'tools/pre-execute'(listener, use, call) {
    const { kind, reason } = await listener(executionOf(use, call), next(decisionOf))
    if (!['allow', 'deny', 'ask'].includes(kind)) throw new TypeError('a decision has the kind allow, deny or ask')
    return { deny: kind === 'deny', ask: kind === 'ask', reason }
  },
  async 'tools/execute'(listener, use, call) {
    const rest = () => host.call('events.next').then(resultOf, error => resultOf({ text: `Error: ${error.message}`, error }))
    const { isError, content, value = null, error } = await listener(executionOf(use, call), rest)
    if (isError) throw Object.assign(new Error(error?.message ?? textOf(content)), { code: error?.code })
    return { value, text: textOf(content) }
  },
  async 'tools/post-execute'(listener, result, call) {
    const review = await listener(executionOf(result.call, call), resultOf(result), next(reviewOf))
    const notes = notesOf(review.additionalContexts)
    if (review.kind === 'block') return { block: textOf(review.feedback) || 'blocked', notes }
    return { text: review.content && textOf(review.content), value: review.value, notes }
  },
  async 'tools/result'(listener, result, call) {
    await listener(executionOf(result.call, call), resultOf(result))
  },
  // A step's input can be added to, and not rewritten.
  async 'agent/pre-step'(listener, event, call) {
    const step = stepOf(event, call)
    const entryOf = ({ reject, notes = [] }) =>
      reject ? { kind: 'reject' } : { kind: 'enter', messages: [...step.messages, ...notes.map(text => messageOf({ from: 'plugin', text }))] }
    const { kind, messages = [] } = await listener(step, next(entryOf))
    if (kind === 'reject') return { reject: true }
    if (!step.messages.every(message => messages.includes(message))) throw missing("way to change or drop a step's messages")
    return { notes: notesOf(messages.filter(message => !step.messages.includes(message))) }
  },
  'agent/request': (listener, event, call) => listener(stepOf(event, call), next(model => model)),
  async 'agent/request-error'(listener, event, call) {
    return (await listener(stepOf(event, call), next(retry => (retry ? { kind: 'retry' } : undefined))))?.kind === 'retry'
  },
  'agent/turn-stopping': (listener, event, call) => notice(listener, event, call).then(() => false),
  'agent/turn-ended': notice,
  'agent/session-start': notice,
  'agent/status': notice,
  'agent/error': notice,
  'agent/disposed': notice,
  async 'session/event'(listener, { session, ...event }) {
    await listener(agentOf({ id: session }).session, event)
  },
}

function listen(event, listener, prepend) {
  const hook = event === 'agent/created' ? 'agent/session-start' : event
  if (!adapters[hook]) throw missing(`event ${event}`)
  const only = hook.startsWith('agent/') ? undefined : ['*']
  return registry.add(hook, { only, prepend: prepend || undefined }, (request, call) => adapters[hook](listener, request, call))
}

module.exports = { listen, resultOf }
