// dsh:test and node:test, which dsh plugin test supplies. Each test is a registration of the file that holds it,
// and a plugin under test runs in the same worker, on a host that is made of the fakes here.
const host = require('host')
const registry = require('registry')
const { root, mount, pluginOf } = require('context')
const { validateJsonSchemaValue, ToolArgsError } = require('harness/tools')
const { fakeFiles } = require('fakefiles')

const real = { add: registry.add, find: registry.find, call: host.call, callNow: host.callNow }
let suite = { title: '', before: [], after: [] }
let started // the plugin under test

require('main').applyInstead({ apply() {} })

function test(title, ...rest) {
  const body = rest.at(-1)
  const within = suite
  real.add('tests.case', { name: within.title + title }, async () => {
    try {
      for (const before of within.before) await before()
      await body({ name: title })
    } finally {
      for (const after of within.after) await after()
      await started?.stop()
    }
  })
}

function describe(title, body) {
  const outer = suite
  suite = { title: `${outer.title}${title}: `, before: [...outer.before], after: [...outer.after] }
  try {
    body()
  } finally {
    suite = outer
  }
}

const fault = (code, message) => Object.assign(new Error(message), { code })

function fakeState(state) {
  return {
    'state.get': key => state.get(key) ?? null,
    'state.list': prefix => [...state.keys()].filter(key => key.startsWith(prefix)).sort(),
    'state.set'({ key, value, expect }) {
      if (expect !== undefined && JSON.stringify(expect) !== JSON.stringify(state.get(key) ?? null)) return false
      if (value === null) state.delete(key)
      else state.set(key, value)
      return true
    },
  }
}

async function start(module, { config = {}, files = {}, fetch, fakes } = {}) {
  await started?.stop()
  const entries = new Set()
  const call = (name, request) => methods[name](request)
  const methods = { sleep() {}, ...fakeState(new Map()), ...fakeFiles('files', files, call), ...fakeFiles('data', {}, call), ...fakes }
  const specOf = entry => (typeof entry.spec === 'function' ? entry.spec() : entry.spec)
  const specs = method => [...entries].filter(entry => entry.method === method).map(specOf).filter(Boolean)
  const find = (method, name) =>
    [...entries].find(entry => entry.method === method && (name === undefined || specOf(entry)?.name === name))
  const copy = value => JSON.parse(host.encode(value))

  registry.find = find
  registry.add = (method, spec, handler) => {
    const entry = { method, spec, handler }
    entries.add(entry)
    return () => void entries.delete(entry)
  }
  host.callNow = (name, request) => {
    if (!methods[name]) throw new Error(`the test has no fake for ${name}: give start one in fakes`)
    return methods[name](copy(request))
  }
  host.call = async (name, request) => host.callNow(name, request)
  globalThis.fetch = async (input, init) => {
    const request = new Request(input, init)
    if (!fetch) throw new TypeError(`the test has no fake for a request to ${request.url}: give start a fetch`)
    return fetch(request)
  }

  async function invoke(hook, request, { name, signal = new AbortSignal(), onItem } = {}) {
    const entry = find(hook, name)
    if (!entry) throw new Error(`the plugin has not registered ${name ?? hook}`)
    return copy(await entry.handler(copy(request), { id: 0, refusals: [], signal, send: async item => onItem?.(item) }))
  }

  const scope = root.extend()
  const plugin = (started = {
    files, invoke,
    tools: () => specs('tools.register'),
    sections: () => specs('systemPrompt.section'),
    command: (name, input = '') => invoke('commands.register', { input, session: 'test' }, { name }),
    async call(name, args = {}, { signal } = {}) {
      const { parameters = {}, output = {} } = find('tools.register', name)?.spec ?? {}
      const violations = validateJsonSchemaValue(parameters, args)
      if (violations.length > 0) throw new ToolArgsError(violations)
      const { value, text } = await invoke('tools.register', { name, args, session: 'test' }, { name, signal })
      const faults = validateJsonSchemaValue(output, value)
      if (faults.length > 0) throw fault('INVALID_TOOL_OUTPUT', `the value does not fit the tool's output: ${faults.join('; ')}`)
      return { value, text: text || (typeof value === 'string' ? value : JSON.stringify(value)) }
    },
    async stop() {
      started = undefined
      await scope.dispose()
      Object.assign(registry, { add: real.add, find: real.find })
      Object.assign(host, { call: real.call, callNow: real.callNow })
    },
  })
  await mount(scope, pluginOf(module), config, true)
  return plugin
}

module.exports = Object.assign(test, {
  test, it: test, describe, start,
  beforeEach: work => void suite.before.push(work),
  afterEach: work => void suite.after.unshift(work),
})
