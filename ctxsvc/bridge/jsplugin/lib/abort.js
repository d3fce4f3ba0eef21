// Abort signals, and the events that they are made of.
const { explain } = require('errors')

class DOMException extends Error {
  constructor(message = '', name = 'Error') {
    super(message)
    this.name = name
    this.code = { InvalidCharacterError: 5, AbortError: 20, TimeoutError: 23 }[name] ?? 0
  }
}

class Event {
  defaultPrevented = false
  constructor(type) { this.type = type }
  preventDefault() { this.defaultPrevented = true }
}

class CustomEvent extends Event {
  constructor(type, { detail = null } = {}) {
    super(type)
    this.detail = detail
  }
}

class EventTarget {
  #entries = []

  addEventListener(type, listener, { once, signal } = {}) {
    if (!listener || signal?.aborted || this.#entries.some(e => e.type === type && e.listener === listener)) return
    this.#entries.push({ type, listener, once })
    signal?.addEventListener('abort', () => this.removeEventListener(type, listener))
  }

  removeEventListener(type, listener) {
    this.#entries = this.#entries.filter(e => e.type !== type || e.listener !== listener)
  }

  dispatchEvent(event) {
    event.target = event.currentTarget = this
    for (const entry of this.#entries.filter(e => e.type === event.type)) {
      if (!this.#entries.includes(entry)) continue
      if (entry.once) this.removeEventListener(entry.type, entry.listener)
      try {
        if (entry.listener.handleEvent) entry.listener.handleEvent(event)
        else entry.listener.call(this, event)
      } catch (error) {
        native.print(`a listener failed: ${explain(error)}`)
      }
    }
    return !event.defaultPrevented
  }
}

function abort(signal, reason = new DOMException('This operation was aborted', 'AbortError')) {
  if (!signal.aborted) Object.assign(signal, { aborted: true, reason }).dispatchEvent(new Event('abort'))
  return signal
}

class AbortSignal extends EventTarget {
  aborted = false
  reason = undefined
  onabort = null

  constructor() {
    super()
    this.addEventListener('abort', event => this.onabort?.(event))
  }

  get [Symbol.toStringTag]() { return 'AbortSignal' }

  throwIfAborted() {
    if (this.aborted) throw this.reason
  }

  static abort(reason) {
    return abort(new AbortSignal(), reason)
  }

  static timeout(ms) {
    const signal = new AbortSignal()
    const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError')
    setTimeout(abort, ms, signal, reason).unref()
    return signal
  }

  static any(signals) {
    const signal = new AbortSignal()
    for (const source of signals) {
      if (source.aborted) return abort(signal, source.reason)
      source.addEventListener('abort', () => abort(signal, source.reason), { signal })
    }
    return signal
  }
}

class AbortController {
  signal = new AbortSignal()
  abort(reason) { abort(this.signal, reason) }
}

module.exports = { AbortController, AbortSignal, CustomEvent, DOMException, Event, EventTarget }
