// The clients of node:http and node:https, on fetch. The host makes the connections, so an agent's options have no effect.
const { Readable, Writable } = require('node/stream')
const { missing } = require('errors')

function urlOf(protocol, address, { protocol: scheme, hostname, host, port, path }) {
  const base = address && new URL(address)
  const name = (hostname ?? host ?? base?.hostname ?? 'localhost').replace(/^[\da-f]*:.*:.*/i, '[$&]')
  const number = port ?? base?.port
  return `${scheme ?? base?.protocol ?? protocol}//${name}${number ? `:${number}` : ''}${path ?? (base ? base.pathname + base.search : '/')}`
}

function messageOf(response) {
  const headers = Object.fromEntries(response.headers)
  if (headers['set-cookie']) headers['set-cookie'] = response.headers.getSetCookie()
  return Object.assign(Readable.fromWeb(response.body), { statusCode: response.status, statusMessage: response.statusText, headers })
}

class ClientRequest extends Writable {
  #pieces = []
  #controller = new AbortController()
  #url
  #options
  #headers
  #timer
  #message

  constructor(url, options) {
    super({ autoDestroy: false, signal: options.signal })
    if (options.socketPath) throw missing('socketPath in node:http')
    this.#url = url
    this.#options = options
    this.#headers = new Headers(options.headers)
    if (options.auth) this.setHeader('authorization', `Basic ${Buffer.from(options.auth).toString('base64')}`)
    if (options.timeout) this.setTimeout(options.timeout)
  }

  setHeader(name, value) { return this.#headers.set(name, value), this }
  getHeader(name) { return this.#headers.get(name) ?? undefined }
  removeHeader(name) { this.#headers.delete(name) }
  abort() { this.destroy() }

  setTimeout(ms, listener) {
    if (listener) this.once('timeout', listener)
    clearTimeout(this.#timer)
    this.#timer = ms > 0 ? setTimeout(() => this.emit('timeout'), ms) : undefined
    return this
  }

  _write(piece, _, done) {
    this.#pieces.push(piece)
    done()
  }

  _final(done) {
    done()
    this.#send().catch(error => this.destroy(error))
  }

  _destroy(error, done) {
    clearTimeout(this.#timer)
    this.#controller.abort(error ?? undefined)
    done(error ?? (this.#message ? null : Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' })))
  }

  async #send() {
    const body = this.#pieces.length > 0 ? Buffer.concat(this.#pieces) : undefined
    const { method } = this.#options
    const response = await fetch(this.#url, { method, headers: this.#headers, body, redirect: 'manual', signal: this.#controller.signal })
    clearTimeout(this.#timer)
    this.#message = messageOf(response).on('close', () => this.destroy())
    this.#message.on('error', () => {}) // Node tells only those who listen.
    this.emit('response', this.#message)
  }
}

function client(protocol) {
  function request(...args) {
    const listener = typeof args.at(-1) === 'function' ? args.pop() : undefined
    const address = typeof args[0] === 'string' || args[0] instanceof URL ? args.shift() : undefined
    const options = args[0] ?? {}
    const sent = new ClientRequest(urlOf(protocol, address, options), options)
    return listener ? sent.once('response', listener) : sent
  }
  return { request, get: (...args) => request(...args).end(), Agent: class Agent { destroy() {} } }
}

module.exports = { http: client('http:'), https: client('https:') }
