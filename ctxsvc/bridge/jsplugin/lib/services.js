// The services of DeepSeek Harness that a context has, each made of dsh's hooks and methods.
const host = require('host')
const registry = require('registry')
const { explain, withRefusals } = require('errors')

// A plugin asks for a section's order to put its own beside it, and most write about a tool.
const TOOL_GUIDANCE_ORDER = 150

const textOf = content => (typeof content === 'string' ? content : (content ?? []).map(block => block.text ?? '').join(''))

function agentOf({ id, cwd }) {
  if (!id) return undefined
  const send = wake => message => void host.call('agents.send', { text: textOf(message.content ?? message), wake })
  const header = { id, get cwd() { return cwd ?? process.cwd() } }
  return { id, session: { id, header }, inject: send(), steer: send('step'), followup: send('turn') }
}

// executionOf is the second argument of a tool's execute, and what a guard or a listener is given.
function executionOf({ id, name, args, agent }, call) {
  return {
    name, callId: id, rootCallId: id, arguments: args, agent: agentOf(agent),
    get signal() { return call.signal },
    deferContext(message) { this.agent?.inject(message) },
  }
}

function toolSpec(tool) {
  if (typeof tool?.name !== 'string' || typeof tool.execute !== 'function') {
    throw new TypeError('a tool needs a name and a function execute')
  }
  if (registry.find('tools.register', tool.name)) throw new Error(`the tool ${tool.name} is registered already`)
  return {
    name: tool.name,
    description: tool.description ?? '',
    parameters: { type: 'object', ...tool.parameters },
    output: tool.output?.schema,
    timeoutMs: tool.timeoutMs === undefined ? undefined : Math.ceil(tool.timeoutMs),
    // The host asks once, so a check that looks at the arguments counts as no.
    concurrent: (tool.isConcurrencySafe?.length === 0 && tool.isConcurrencySafe() === true) || undefined,
    display: tool.display,
  }
}

async function runTool(tool, { name, args, session }, call) {
  const exec = executionOf({ id: `${name}-${call.id}`, name, args, agent: { id: session } }, call)
  const value = (await tool.execute(args, exec)) ?? null
  let text = tool.output?.render ? textOf(tool.output.render(args, value)) : undefined
  if (call.refusals.length > 0) text = withRefusals(text ?? (typeof value === 'string' ? value : JSON.stringify(value)), call.refusals)
  return { value, text }
}

async function runCommand(command, { input, session }, call) {
  const result = await command.handler({ rawInput: input, agent: agentOf({ id: session }), signal: call.signal })
  if (result?.kind === 'error') throw String(result.text)
  return String(result?.text ?? result ?? '')
}

async function runSearch(provider, query, call) {
  if (provider.available?.() === false) throw new Error(`the search provider ${provider.id} is not available: check its config`)
  const { sources } = await provider.search({ query }, call.signal)
  return sources.map(({ url, title, snippet, publishedAt }) => ({ url, title, snippet, age: publishedAt }))
}

async function fetchPage({ url }, signal) {
  const response = await fetch(url, { signal: signal?.signal ?? signal })
  const kind = /html/.test(response.headers.get('content-type')) ? 'html' : 'text'
  return { url: response.url, statusCode: response.status, body: { kind, content: await response.text() }, truncated: false }
}

const computed = (text, ...args) => (typeof text === 'function' ? text(...args) : text)

const variables = new Map() // the plugin's own, by name

// filled computes a text, and fills in each {{name}} that is a variable.
function filled(text, at) {
  const fill = (whole, name) => (variables.has(name) ? variables.get(name)(at) ?? '' : whole)
  return String(text ?? '').replace(/\{\{(\w+)\}\}/g, fill)
}

// sectionSpec gives no section while there is no text. One that is computed is asked again after each call.
function sectionSpec({ name, order = 0, text }) {
  const spec = () => {
    try {
      const present = filled(computed(text, {}), {})
      return present ? { name, order, text: present } : undefined
    } catch (error) {
      native.print(`its section ${name} failed: ${explain(error)}`)
    }
  }
  return typeof text === 'function' || text?.includes('{{') ? spec : spec()
}

const adding = ctx => (method, spec, handler) => ctx.hold(() => registry.add(method, spec, handler))

const hostServices = {
  tools: (ctx, add = adding(ctx)) => ({
    register: tool => add('tools.register', toolSpec(tool), Object.assign((request, call) => runTool(tool, request, call), { tool })),
    get: name => registry.find('tools.register', name)?.handler.tool, // A plugin sees only its own.
    guard: guard => add('tools.guard', { only: ['*'] }, async (use, call) => (await guard(executionOf(use, call))) || ''),
    async execute({ name, arguments: args, signal }) {
      try {
        const { value, text } = await host.call('tools.call', { name, args }, { signal })
        return { isError: false, value, content: [{ type: 'text', text: text ?? JSON.stringify(value) }] }
      } catch (error) {
        return require('events').resultOf({ text: `Error: ${error.message}`, error })
      }
    },
  }),
  systemPrompt: (ctx, add = adding(ctx)) => ({
    section: section => add('systemPrompt.section', sectionSpec(section)),
    context: ({ name, order, text }) => add('systemPrompt.context', { name, order }, async id => {
      const at = { agent: agentOf({ id }) }
      return filled(await computed(text, at), at)
    }),
    variable: (name, provide) => ctx.hold(() => (variables.set(name, provide), () => variables.delete(name))),
    getSectionOrder: () => TOOL_GUIDANCE_ORDER,
  }),
  commands: (ctx, add = adding(ctx)) => ({
    register(command) {
      const spec = { name: command.name, description: command.description ?? '', usage: command.input?.hint }
      return add('commands.register', spec, (request, call) => runCommand(command, request, call))
    },
  }),
  skills: (ctx, add = adding(ctx)) => ({
    register: ({ name, description, whenToUse, content }) => add('skills.register', { name, description, whenToUse }, () => content),
  }),
  credentials: () => ({ resolve: async name => require('keys').lookUp(name) }),
  timer(ctx) {
    const timer = set => (callback, ms) => ctx.hold(() => clearTimeout.bind(null, set(callback, ms)))
    const timeout = (callback, ms) =>
      typeof callback === 'function' ? timer(setTimeout)(callback, ms) : new Promise(done => timeout(done, callback))
    return { timeout, interval: timer(setInterval), setTimeout: timeout, setInterval: timer(setInterval) }
  },
}

// Only a plugin that cannot do without one of these gets it, since each has only a part of what the name promises.
const standIns = {
  fs: () => require('harness/fs'),
  llm: () => require('harness/llm'),
  shell: () => ({ resolve: request => request, run: require('commands').run }),
  web: (ctx, add = adding(ctx)) => ({
    fetch: fetchPage,
    registerSearchProvider: provider =>
      add('web.provideSearch', { name: provider.id }, (query, call) => runSearch(provider, query, call)),
  }),
  // The row's config is its settings.
  settings: () => ({
    register: (_, schema, { base = {} } = {}) => ({ get: () => schema(base), watch: () => () => {} }),
    installSection() {},
  }),
}

function hostApi(ctx) {
  return {
    call: (name, request, options) => host.call(name, request, options),
    stream: (name, request, options) => new host.Stream(name, request, options),
    register: (hook, spec, handler) => adding(ctx)(hook, spec, (request, call) => {
      // A task is not cancelled but told, so that it can still use the host on its way out.
      if (hook === 'tasks.run') host.call('tasks.stopping').then(() => call.cancel(), () => {})
      const serve = send => handler(request, { get signal() { return call.signal }, send })
      return hook === 'llm.provide' ? require('chunks').sending(call, serve) : serve(item => call.send(item))
    }),
  }
}

module.exports = { hostServices, standIns, hostApi, agentOf, executionOf, textOf }
