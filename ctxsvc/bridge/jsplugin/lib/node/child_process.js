// node:child_process, for commands that run to their end. All input is given first, and all output comes last.
const { EventEmitter } = require('vendored/events')
const { promisify, callbackify } = require('node/util')
const { missing } = require('errors')
const commands = require('commands')

const NOT_FOUND = 127 // This is how bash exits when there is no such program.

const failure = (message, members) => Object.assign(new Error(message), members)

// stdioOf gives 'pipe', 'ignore' or 'inherit' for each stream. A command cannot be handed anything that the plugin has open.
function stdioOf({ stdio }) {
  const given = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio]
  const standard = [0, 1, 2, process.stdout, process.stderr]
  return Array.from({ length: Math.max(given.length, 3) }, (_, i) => {
    const way = given[i] ?? (i < 3 ? 'pipe' : 'ignore')
    if (way === 'ignore' || (i < 3 && (way === 'pipe' || way === 'inherit'))) return way
    if (i < 3 && standard.includes(way)) return 'inherit'
    throw missing(`${typeof way === 'string' ? way : 'file descriptor or stream'} at stdio[${i}] in node:child_process`)
  })
}

// planOf takes the arguments of spawn and execFile, where each but the first may be left out.
function planOf(file, ...rest) {
  const args = Array.isArray(rest[0]) ? rest[0] : []
  const options = rest.find(one => one && typeof one === 'object' && !Array.isArray(one)) ?? {}
  if (options.detached) throw missing('detached processes in node:child_process')
  const { cwd: workdir, env, input: stdin, timeout: timeoutMs, signal } = options
  const command = [file, ...args].map(word => (options.shell ? word : commands.quote(word, workdir))).join(' ')
  return { file, options, command, workdir, env, stdin, timeoutMs, signal, stdio: stdioOf(options) }
}

const decoded = (bytes, encoding) => (encoding && encoding !== 'buffer' ? bytes.toString(encoding) : bytes)

// outcomeOf gives what spawnSync does. A program must not take a part of the output for all of it.
function outcomeOf({ file, options, stdio }, { exitCode, signal, timedOut, stdout, stderr }, encoding) {
  const output = ({ text, base64 }) => decoded(base64 ? Buffer.from(base64, 'base64') : Buffer.from(text), encoding)
  const outcome = { status: exitCode, signal, stdout: output(stdout), stderr: output(stderr) }
  if (stdio[1] === 'inherit' && stdout.text) process.stdout.write(stdout.text)
  if (stdio[2] === 'inherit' && stderr.text) process.stderr.write(stderr.text)
  if (exitCode === NOT_FOUND && !options.shell && stderr.text.includes(`${file}: `)) {
    outcome.status = null
    outcome.error = failure(`spawn ${file} ENOENT`, { code: 'ENOENT', syscall: `spawn ${file}`, path: file })
  } else if (timedOut) {
    outcome.error = failure(`${file} timed out`, { code: 'ETIMEDOUT', killed: true })
  } else if (stdout.truncated && stdio[1] === 'pipe') {
    outcome.error = failure(`${file} printed more than the tool bash keeps`, { code: 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER' })
  }
  return outcome
}

// checked throws for a command that failed, as exec and its like do.
function checked({ command }, { error, ...outcome }) {
  if (!error && outcome.status === 0) return { stdout: outcome.stdout, stderr: outcome.stderr }
  error ??= failure(`Command failed: ${command}\n${outcome.stderr}`, { code: outcome.status, killed: false })
  throw Object.assign(error, outcome, { cmd: command })
}

function spawnSync(...args) {
  const plan = planOf(...args)
  return outcomeOf(plan, commands.runNow(plan), plan.options.encoding)
}

const execFileSync = (...args) => checked(planOf(...args), spawnSync(...args)).stdout
const execSync = (command, options) => execFileSync(command, { ...options, shell: true })

class ChildProcess extends EventEmitter {
  killed = false
  exitCode = null
  #controller = new AbortController()

  constructor(plan) {
    super()
    const { PassThrough, Writable } = require('node/stream')
    const input = []
    let begun = false
    const write = (piece, _, done) => done(begun ? missing('way to write to a command that is running') : void input.push(piece))
    Object.assign(this, { stdin: new Writable({ write }), stdout: new PassThrough(), stderr: new PassThrough() })
    const signal = AbortSignal.any([this.#controller.signal, plan.signal].filter(Boolean))
    // The pause lets the caller write its input.
    this.outcome = new Promise(resolve => setImmediate(resolve)).then(async () => {
      begun = true
      return outcomeOf(plan, await commands.run({ ...plan, stdin: Buffer.concat(input), signal }))
    }).catch(error => ({ status: null, signal: 'SIGTERM', stdout: Buffer.of(), stderr: Buffer.of(), error: this.killed ? undefined : error }))
    this.outcome.then(outcome => this.#end(outcome))
  }

  #end({ status, signal, stdout, stderr, error }) {
    this.exitCode = status
    this.stdout.end(stdout)
    this.stderr.end(stderr)
    setImmediate(() => { // By then the output has reached its listeners.
      if (error && !error.killed) this.emit('error', error)
      this.emit('exit', status, signal)
      this.emit('close', status, signal)
    })
  }

  kill() {
    this.killed = true
    this.#controller.abort()
    return true
  }

  unref() {}
}

const spawn = (...args) => new ChildProcess(planOf(...args))

function execFile(...args) {
  const callback = typeof args.at(-1) === 'function' ? args.pop() : () => {}
  const plan = planOf(...args)
  const child = new ChildProcess(plan).on('error', () => {}) // The callback is told.
  const tell = (error, result) => callback(error, (error ?? result).stdout, (error ?? result).stderr)
  const { encoding = 'utf8' } = plan.options
  const inEncoding = outcome => ({ ...outcome, stdout: decoded(outcome.stdout, encoding), stderr: decoded(outcome.stderr, encoding) })
  callbackify(async () => checked(plan, inEncoding(await child.outcome)))(tell)
  return child
}

function exec(command, ...rest) {
  const callback = typeof rest.at(-1) === 'function' ? rest.pop() : () => {}
  return execFile(command, { ...rest[0], shell: true }, callback)
}

for (const start of [exec, execFile]) {
  start[promisify.custom] = (...args) => {
    const { promise, resolve, reject } = Promise.withResolvers()
    const child = start(...args, (error, stdout, stderr) => (error ? reject(error) : resolve({ stdout, stderr })))
    return Object.assign(promise, { child })
  }
}

module.exports = { exec, execFile, execFileSync, execSync, spawn, spawnSync }
