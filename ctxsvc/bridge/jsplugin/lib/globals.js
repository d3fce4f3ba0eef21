// The globals. Each is loaded when it is first read.
const define = (owner, name, value) => Object.defineProperty(owner, name, { value, writable: true, configurable: true })

function lazily(module, names) {
  for (const name of names.split(' ')) {
    Object.defineProperty(globalThis, name, {
      configurable: true,
      get: () => define(globalThis, name, require(module)[name])[name],
      set: value => define(globalThis, name, value),
    })
  }
}

lazily('abort', 'AbortController AbortSignal CustomEvent DOMException Event EventTarget')
lazily('fetch', 'Blob fetch File FormData Headers Request Response')
lazily('intl', 'Intl')
lazily('text', 'atob btoa TextDecoder TextDecoderStream TextEncoder TextEncoderStream')
lazily('node/buffer', 'Buffer')
lazily('webcrypto', 'crypto')
lazily('node/system', 'navigator performance process')
lazily('node/url', 'URL URLSearchParams')
lazily('vendored/streams', 'ByteLengthQueuingStrategy CountQueuingStrategy ReadableStream TransformStream WritableStream')

for (const [name, value] of Object.entries(require('timers').globals)) define(globalThis, name, value)
define(globalThis, 'global', globalThis)
define(globalThis, 'queueMicrotask', callback => void Promise.resolve().then(() => require('host').guarded(callback)))

const print = (...args) =>
  native.print(args.length === 1 && typeof args[0] === 'string' ? args[0] : require('node/util').format(...args))
const levels = ['debug', 'dir', 'error', 'group', 'info', 'log', 'success', 'table', 'trace', 'warn']
define(globalThis, 'console', Object.fromEntries(levels.map(level => [level, print])))
for (const name of ['groupEnd', 'time', 'timeEnd']) console[name] = () => {}

// Intl widens what the engine's own methods accept.
for (const name of ['toLocaleString', 'toLocaleDateString', 'toLocaleTimeString']) {
  const narrow = Date.prototype[name]
  define(Date.prototype, name, function (locale = 'en-US', options = {}) {
    return require('intl').writeDate(this, narrow, locale, options)
  })
}

// Nothing is ever collected from one, which the language allows.
define(globalThis, 'WeakRef', class WeakRef {
  #target
  constructor(target) { this.#target = target }
  deref() { return this.#target }
})
define(globalThis, 'FinalizationRegistry', class FinalizationRegistry {
  register() {}
  unregister() {}
})

for (const name of ['dispose', 'asyncDispose']) define(Symbol, name, Symbol.for(`Symbol.${name}`))
define(Error, 'captureStackTrace', target => void (target instanceof Error || (target.stack = new Error().stack)))
