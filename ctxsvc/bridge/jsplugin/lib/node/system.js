// What a plugin is told of the machine, which is little: process, node:os and the small modules.
const host = require('host')
const timers = require('timers').globals

// These stand for directories whose real paths the plugin is not told. node:fs understands them.
const HOME = '/~'
const DSH_HOME = '/~/.dsh'
const OWN = '/~plugin'
const WORKSPACE = '/~workspace'

const workspaces = new WeakMap() // by call

// cwd is the workspace of the agent being served, by its real path if the plugin may read it.
function cwd() {
  const call = host.serving()
  let dir = call && workspaces.get(call)
  try {
    dir ??= host.callNow('files.stat', '.', { quiet: true }).path
  } catch {
    dir = WORKSPACE
  }
  if (call) workspaces.set(call, dir)
  return dir
}

const timeOrigin = Date.now()
const performance = { timeOrigin, now: () => native.elapsedMs() }

function hrtime([seconds, nanoseconds] = [0, 0]) {
  const since = Math.round(performance.now() * 1e6) - seconds * 1e9 - nanoseconds
  return [Math.floor(since / 1e9), since % 1e9]
}
hrtime.bigint = () => BigInt(Math.round(performance.now() * 1e6))

const [platform, arch] = native.platform()
const output = { isTTY: false, write: text => (native.print(String(text).trimEnd()), true) }

// env holds only what the plugin puts there, and stand-ins for the homes and for each key that it may use.
const env = new Proxy({ HOME, DSH_HOME }, {
  get: (own, name) => own[name] ?? (/^[A-Z\d_]*(KEY|TOKEN|SECRET)$/.test(String(name)) ? require('keys').standInFor(name) : undefined),
})

const process = {
  cwd, hrtime, platform, arch,
  env, argv: [], execArgv: [], pid: 1, version: 'v22.0.0', versions: { node: '22.0.0' },
  stdout: output, stderr: output,
  uptime: () => performance.now() / 1000,
  nextTick: (callback, ...args) => queueMicrotask(() => callback(...args)),
  emitWarning: warning => console.warn(warning),
  exit: code => native.fail('PLUGIN_TRAP', `it called process.exit(${code ?? ''})`),
}
// No signal and no exit is ever announced.
for (const name of ['on', 'once', 'off', 'removeListener']) process[name] = () => process

const os = { EOL: '\n', homedir: () => HOME, tmpdir: () => '/tmp', platform: () => platform, arch: () => arch }
os.hostname = () => 'localhost'
os.type = () => (platform === 'darwin' ? 'Darwin' : 'Linux')

function sleep(ms, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const abort = () => {
      clearTimeout(timer)
      reject(Object.assign(new Error('The operation was aborted', { cause: signal.reason }), { name: 'AbortError', code: 'ABORT_ERR' }))
    }
    const timer = setTimeout(() => (signal?.removeEventListener('abort', abort), resolve(value)), ms)
    signal?.addEventListener('abort', abort)
  })
}

// createRequire gives a require for what dsh supplies and for the package's own JSON.
function createRequire(from) {
  const path = require('node/path')
  const dir = path.dirname(String(from).replace(/^file:\/\//, ''))
  const isOwnData = name => /^\..*\.json$/.test(name)
  return name => (isOwnData(name) ? JSON.parse(require('node/fs').readFileSync(path.join(dir, name), 'utf8')) : require('main').load(name))
}

module.exports = {
  DSH_HOME, HOME, OWN, WORKSPACE, os, performance, process, timers,
  navigator: { userAgent: 'dsh', language: 'en-US', hardwareConcurrency: 1 },
  module: { createRequire },
  net: { isIP: text => native.ipVersion(text), isIPv4: text => native.ipVersion(text) === 4, isIPv6: text => native.ipVersion(text) === 6 },
  perfHooks: { performance },
  timersPromises: { setTimeout: sleep, setImmediate: value => sleep(0, value) },
}
