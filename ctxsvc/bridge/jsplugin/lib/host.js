// The guest's side of the frames: calls to the host, and calls from it.
const { explain } = require('errors')

// While the plugin describes itself there is no host, and this notes what it tried.
const trial = { touched: false, refused: false, waiting: false }
let connected = false

let serial = 0
const outgoing = new Map() // calls to the host, by id
const incoming = new Map() // calls from it, by id
const told = new Set() // the refusals so far
const refusalsOutsideCalls = []
const hintsOutsideCalls = []
let serve

// Call is a call from the host. Host calls that are made while it is served act for its agent.
class Call {
  open = true
  refusals = [] // Those that are new to this instance.
  hints = [] // These are told only if it fails.
  endings = new Set() // These run when it has been answered.
  #controller
  #credit = 1
  #asked
  crash = Promise.withResolvers() // It is rejected by an error that nothing caught.

  constructor(id) {
    this.id = id
  }

  get signal() {
    return (this.#controller ??= new AbortController()).signal
  }

  cancel() {
    this.#controller ??= new AbortController()
    this.#controller.abort()
    this.allow(0)
  }

  allow(count) {
    this.#credit += count
    this.#asked?.resolve()
    this.#asked = undefined
  }

  // send streams an item, once the host has room for it. The last must have gone before the next is sent.
  async send(item) {
    while (this.#credit === 0 && !this.signal.aborted) await (this.#asked ??= Promise.withResolvers()).promise
    this.signal.throwIfAborted()
    this.#credit--
    native.send('item', this.id, 0, '', encode(item))
  }
}

// encode replaces lone surrogates, which the host refuses.
function encode(value) {
  const json = JSON.stringify(value) ?? '{}'
  if (!json.includes('\\ud')) return json
  return JSON.stringify(value, (_, member) => (typeof member === 'string' ? member.toWellFormed() : member))
}

// serving returns the call that the running code works for, if that is still open.
function serving() {
  const call = native.serving()
  return call?.open ? call : undefined
}

// within runs work on behalf of a call, or of none.
function within(call, work) {
  const outer = native.serving()
  native.setServing(call)
  try {
    return work()
  } finally {
    native.setServing(outer)
  }
}

// guarded runs a callback. Node would end on its error. Here that fails the call being served, which might otherwise wait for ever.
function guarded(callback) {
  try {
    callback()
  } catch (error) {
    if (serving()) serving().crash.reject(error)
    else native.print(`a callback failed: ${explain(error)}`)
  }
}

// failure fills in an error that was made where the script called, and so has its place.
function failure(error, body, call, quiet) {
  const { code, message } = JSON.parse(body)
  if (code === 'PLUGIN_DENIED' && !quiet && !told.has(message) && told.size < 1000) {
    told.add(message)
    native.print(message)
    const refusals = call?.refusals ?? refusalsOutsideCalls
    refusals.push(message)
  }
  return Object.assign(error, { code, message })
}

// hint logs what may be the cause of a failure, and adds it to one.
function hint(message) {
  const hints = serving()?.hints ?? hintsOutsideCalls
  if (!hints.includes(message)) hints.push(message)
  if (!told.has(message) && told.size < 1000) native.print(message)
  told.add(message)
}

// begin sends a call and returns its id. A detached one acts for no agent, and outlives the call being served.
function begin(name, request, { detached, ...handlers }) {
  const call = serving()
  if (!connected) {
    trial.touched = trial.waiting = true
    return 0
  }
  native.send('call', serial + 1, detached ? 0 : (call?.id ?? 0), checkName(name), encode(request))
  outgoing.set(++serial, { ...handlers, call, error: new Error() })
  return serial
}

function checkName(name) {
  if (!/^[\w./:-]+$/.test(name)) throw new TypeError(`${JSON.stringify(name)} is not the name of a host method`)
  return name
}

function cancel(id) {
  if (outgoing.has(id)) native.send('cancel', id, 0, '', '')
}

function call(name, request, { signal, detached } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const abort = () => (cancel(id), reject(signal.reason))
    const settle = how => value => (signal?.removeEventListener('abort', abort), how(value))
    const id = begin(name, request, { detached, resolve: settle(resolve), reject: settle(reject) })
    signal?.addEventListener('abort', abort)
  })
}

// callNow stops all of the script until the answer has come. A quiet one keeps a refusal to itself.
function callNow(name, request, { quiet } = {}) {
  if (!connected) {
    trial.touched = true
    trial.refused ||= !quiet
    throw Object.assign(new Error(`${name} has no answer while the plugin describes itself`), { code: 'FS_NOT_FOUND' })
  }
  const id = ++serial
  native.send('call', id, serving()?.id ?? 0, name, encode(request))
  const [kind, body] = native.await(id)
  if (kind === 'error') throw failure(new Error(), body, serving(), quiet)
  return JSON.parse(body)
}

// Stream is the items of a call, as an async iterator, and its reply.
class Stream {
  #items = []
  #arrived
  #ended
  #id

  constructor(name, request, { signal, detached } = {}) {
    signal?.throwIfAborted()
    const { promise, resolve, reject } = Promise.withResolvers()
    this.reply = promise
    promise.catch(() => {}) // Whoever takes the items is told.
    const end = (ending, settle) => {
      signal?.removeEventListener('abort', abort)
      this.#ended ??= ending
      settle()
      this.#wake()
    }
    const fail = error => end({ error, failed: true }, () => reject(error))
    const abort = () => (this.cancel(), fail(signal.reason))
    const item = value => (this.#items.push(value), this.#wake())
    this.#id = begin(name, request, { detached, item, resolve: reply => end({}, () => resolve(reply)), reject: fail })
    signal?.addEventListener('abort', abort)
  }

  #wake() {
    this.#arrived?.resolve()
    this.#arrived = undefined
  }

  // more lets the host send so many items ahead of those that are taken.
  more(count) {
    if (outgoing.has(this.#id)) native.send('more', this.#id, 0, '', String(count))
  }

  // abandon keeps the items that have come, and has no more sent.
  abandon() {
    cancel(this.#id)
  }

  cancel() {
    this.#items = []
    this.abandon()
  }

  async next() {
    while (this.#items.length === 0 && !this.#ended) await (this.#arrived ??= Promise.withResolvers()).promise
    if (this.#items.length > 0) return (this.more(1), { value: this.#items.shift(), done: false })
    if (this.#ended.failed) throw this.#ended.error
    return { value: undefined, done: true }
  }

  async return() {
    this.cancel()
    return { value: undefined, done: true }
  }

  [Symbol.asyncIterator]() {
    return this
  }
}

async function answer(call, ref, body) {
  try {
    native.send('ok', call.id, 0, '', encode(await Promise.race([serve(ref, JSON.parse(body), call), call.crash.promise])))
  } catch (error) {
    const code = typeof error?.code === 'string' ? error.code : call.signal.aborted ? 'ABORTED' : 'UNKNOWN'
    native.send('error', call.id, 0, '', encode({ code, message: explain(error, [...call.refusals, ...call.hints, ...hintsOutsideCalls]) }))
  }
  call.open = false
  incoming.delete(call.id)
  for (const ending of call.endings) ending()
}

function receive(kind, id, ref, body) {
  if (kind === 'call') {
    const call = new Call(id)
    incoming.set(id, call)
    return void within(call, () => answer(call, ref, body))
  }
  if (kind === 'cancel') return within(incoming.get(id), () => incoming.get(id)?.cancel())
  if (kind === 'more') return incoming.get(id)?.allow(Number(body))
  const open = outgoing.get(id)
  if (kind === 'item') return open?.item?.(JSON.parse(body))
  outgoing.delete(id)
  if (kind === 'ok') open?.resolve(JSON.parse(body))
  else open?.reject(failure(open.error, body, open.call))
}

module.exports = {
  trial, refusalsOutsideCalls, hintsOutsideCalls, Stream, begin, call, callNow, cancel, encode, guarded, hint, receive, serving, within,
  connect: () => (connected = true),
  isConnected: () => connected,
  serveWith: handler => (serve = handler),
}
