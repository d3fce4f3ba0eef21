// fetch and its classes, on the host's http.stream. The host checks the grants and follows redirects.
const host = require('host')
const { bytesOf, concat, TextDecoder } = require('text')

// So many pieces of a response are read before the script asks, which lets a short one end by itself.
const READ_AHEAD = 32
const PATIENCE_MS = 300_000

class Headers {
  #values = new Map()

  constructor(init) {
    for (const [name, value] of init?.[Symbol.iterator] ? init : Object.entries(init ?? {})) this.append(name, value)
  }

  set(name, value) {
    const text = String(value).trim()
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[\0\r\n]/.test(text)) throw new TypeError(`the header ${name} is invalid`)
    this.#values.set(name.toLowerCase(), text)
  }

  append(name, value) { this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value) }
  get(name) { return this.#values.get(name.toLowerCase()) ?? null }
  has(name) { return this.#values.has(name.toLowerCase()) }
  delete(name) { this.#values.delete(name.toLowerCase()) }
  getSetCookie() { return this.get('set-cookie')?.split(/, (?=[^\s;,=]+=)/) ?? [] }
  entries() { return [...this.#values].sort(([a], [b]) => (a < b ? -1 : 1)).values() }
  keys() { return this.entries().map(([name]) => name) }
  values() { return this.entries().map(([, value]) => value) }
  forEach(visit, self) { this.entries().forEach(([name, value]) => visit.call(self, value, name, this)) }
  [Symbol.iterator]() { return this.entries() }
}

const BYTES = Symbol('bytes')
const partBytes = part => part?.[BYTES] ?? bytesOf(part instanceof ArrayBuffer || ArrayBuffer.isView(part) ? part : String(part))

class Blob {
  constructor(parts = [], { type = '' } = {}) {
    this[BYTES] = concat([...parts].map(partBytes))
    Object.assign(this, { type, size: this[BYTES].length })
  }

  async bytes() { return this[BYTES].slice() }
  async arrayBuffer() { return this[BYTES].slice().buffer }
  async text() { return new TextDecoder().decode(this[BYTES]) }
  slice(start, end, type) { return new Blob([this[BYTES].subarray(start, end)], { type }) }
  stream() { return new Response(this).body }
}

class File extends Blob {
  constructor(parts, name, options) {
    super(parts, options)
    this.name = name
  }
}

class FormData {
  #fields = []

  append(name, value, filename = value?.name ?? 'blob') {
    this.#fields.push([String(name), value instanceof Blob ? new File([value], filename, value) : String(value)])
  }

  set(name, ...rest) { this.delete(name), this.append(name, ...rest) }
  delete(name) { this.#fields = this.#fields.filter(([other]) => other !== name) }
  getAll(name) { return this.#fields.filter(([other]) => other === name).map(([, value]) => value) }
  get(name) { return this.getAll(name)[0] ?? null }
  has(name) { return this.getAll(name).length > 0 }
  entries() { return this.#fields.values() }
  [Symbol.iterator]() { return this.entries() }
}

function multipart(form) {
  const boundary = `dsh-${native.uuid()}`
  const quote = text => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`
  const parts = [...form].flatMap(([name, value]) => {
    const file = value instanceof Blob ? `; filename=${quote(value.name)}\r\nContent-Type: ${value.type || 'application/octet-stream'}` : ''
    return [`--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}${file}\r\n\r\n`, value, '\r\n']
  })
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` })
}

function blobOf(body) {
  if (body instanceof Blob) return body
  if (body instanceof FormData) return multipart(body)
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return new Blob([body])
  const isForm = typeof body === 'object' && body instanceof URLSearchParams
  return new Blob([body], { type: `${isForm ? 'application/x-www-form-urlencoded' : 'text/plain'};charset=UTF-8` })
}

// Body reads from an async iterable of bytes. It makes a ReadableStream only if it is asked for one.
class Body {
  #source
  #stream
  #used = false

  constructor(body, headers) {
    this.headers = new Headers(headers)
    if (body === undefined || body === null) return
    if (body[Symbol.asyncIterator]) {
      this.#source = body
      return
    }
    const blob = blobOf(body)
    if (blob.type && !this.headers.has('content-type')) this.headers.set('content-type', blob.type)
    this.#source = [blob[BYTES]]
  }

  get body() {
    return this.#source ? (this.#stream ??= this.#source.getReader ? this.#source : ReadableStream.from(this.#source)) : null
  }

  get bodyUsed() {
    return this.#used || Boolean(this.#stream?.locked)
  }

  async bytes() {
    if (this.bodyUsed) throw new TypeError('Body is unusable: Body has already been read')
    this.#used = Boolean(this.#source)
    const chunks = []
    for await (const chunk of this.#stream ?? this.#source ?? []) chunks.push(bytesOf(chunk))
    return concat(chunks)
  }

  async arrayBuffer() { return (await this.bytes()).buffer }
  async text() { return new TextDecoder().decode(await this.bytes()) }
  async json() { return JSON.parse(await this.text()) }
  async blob() { return new Blob([await this.bytes()], { type: this.headers.get('content-type') ?? '' }) }

  // split keeps one copy of the body, and returns another.
  split() {
    if (!this.#source) return null
    const [kept, given] = this.body.tee()
    this.#stream = kept
    return given
  }
}

class Request extends Body {
  constructor(input, init) {
    const base = input instanceof Request ? input : {}
    super(init?.body ?? base.body, init?.headers ?? base.headers)
    this.url = new URL(base.url ?? String(input)).href
    this.method = (init?.method ?? base.method ?? 'GET').toUpperCase()
    this.signal = init?.signal ?? base.signal ?? new AbortSignal()
    this.redirect = init?.redirect ?? base.redirect ?? 'follow'
  }

  clone() { return new Request(this, { body: this.split() }) }
}

class Response extends Body {
  url = ''
  redirected = false
  type = 'basic'

  constructor(body, { status = 200, statusText = '', headers } = {}) {
    super(body, headers)
    Object.assign(this, { status, statusText, ok: status >= 200 && status < 300 })
  }

  clone() { return Object.assign(new Response(this.split(), this), { url: this.url }) }

  static json(data, init) {
    return new Response(new Blob([JSON.stringify(data)], { type: 'application/json' }), init)
  }
}

// Any failure but an abort is a TypeError, which here also says why.
const failureOf = (error, signal) =>
  signal.aborted ? signal.reason : Object.assign(new TypeError(`fetch failed: ${error.message}`, { cause: error }), { code: error.code })

// piecesOf gives a response's body. One that nobody has begun to read is dropped when the call being served ends.
function piecesOf(stream, signal) {
  const call = host.serving()
  const drop = () => stream.abandon()
  call?.endings.add(drop)
  stream.more(READ_AHEAD)
  const next = async () => {
    call?.endings.delete(drop)
    signal.throwIfAborted()
    const { value, done } = await stream.next().catch(error => Promise.reject(failureOf(error, signal)))
    return { value: done ? undefined : bytesOf(value.data ?? '', 'base64'), done }
  }
  return { [Symbol.asyncIterator]: () => ({ next, return: () => stream.return() }) }
}

async function fetch(input, init) {
  const site = new Error() // Only this has the script's line, once something has been awaited.
  const request = new Request(input, init)
  const { url, method, signal, headers, redirect } = request
  const body = await request.bytes()
  if (!headers.has('accept')) headers.set('accept', '*/*')
  headers.delete('accept-encoding') // The host unpacks only what it asked for itself.
  const key = require('keys').takeFrom(url, headers, body) ?? init?.key
  const stream = new host.Stream('http.stream', {
    url, method, headers: Object.fromEntries(headers), timeoutMs: PATIENCE_MS, key,
    body: body.length > 0 ? native.decode(body, 'base64') : undefined,
    noRedirects: redirect !== 'follow' || undefined,
  }, { signal, detached: true })
  const { value: head } = await stream.next().catch(error => {
    const failure = failureOf(error, signal)
    throw signal.aborted ? failure : Object.assign(failure, { place: native.placeOf(site.stack) })
  })
  const { status } = head
  const pieces = piecesOf(stream, signal)
  if (redirect === 'error' && [301, 302, 303, 307, 308].includes(status)) throw new TypeError('fetch failed: unexpected redirect')
  const response = new Response(pieces, { status, statusText: native.statusText(status), headers: head.headers })
  return Object.assign(response, { url: head.url ?? url, redirected: Boolean(head.url) })
}

module.exports = { Blob, fetch, File, FormData, Headers, Request, Response }
