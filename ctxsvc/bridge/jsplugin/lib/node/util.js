// node:util.
const { explain } = require('errors')
const { isDeepStrictEqual, tagOf } = require('node/equality')

function inspect(value, options, within = []) {
  if (typeof value === 'string') return `'${value}'`
  if (typeof value === 'bigint') return `${value}n`
  if (typeof value === 'function') return `[Function: ${value.name || '(anonymous)'}]`
  if (typeof value !== 'object' || value === null || value instanceof RegExp) return String(value)
  if (value instanceof Error) return explain(value)
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date'
  if (['URL', 'URLSearchParams'].includes(tagOf(value))) return `${tagOf(value)} { ${value} }`
  if (within.includes(value)) return '[Circular]'
  if (within.length > (options?.depth === undefined ? 4 : (options.depth ?? Infinity))) return `[${tagOf(value)}]`
  const show = member => inspect(member, options, [...within, value])
  const group = (open, items, close) => (items.length > 0 ? `${open} ${items.join(', ')} ${close}` : open + close)
  if (Array.isArray(value) || value instanceof Uint8Array) return group('[', Array.from(value, show), ']')
  if (value instanceof Set) return group(`Set(${value.size}) {`, Array.from(value, show), '}')
  if (value instanceof Map) return group(`Map(${value.size}) {`, Array.from(value, pair => pair.map(show).join(' => ')), '}')
  return group('{', Object.keys(value).map(key => `${key}: ${show(value[key])}`), '}')
}
inspect.custom = Symbol.for('nodejs.util.inspect.custom')

function format(...args) {
  const plain = value => (typeof value === 'string' ? value : inspect(value))
  const verbs = { s: plain, d: Number, i: parseInt, f: parseFloat, j: JSON.stringify, o: inspect, O: inspect, c: () => '' }
  const fill = (verb, letter) => (letter === '%' ? '%' : args.length > 0 ? verbs[letter](args.shift()) : verb)
  const first = typeof args[0] === 'string' && args.length > 1 ? [args.shift().replace(/%([sdifjoOc%])/g, fill)] : []
  return [...first, ...args.map(plain)].join(' ')
}

function promisify(original) {
  if (original === setTimeout) return require('node/system').timersPromises.setTimeout
  return original[promisify.custom] ?? function (...args) {
    return new Promise((resolve, reject) => original.call(this, ...args, (error, value) => (error ? reject(error) : resolve(value))))
  }
}
promisify.custom = Symbol.for('nodejs.util.promisify.custom')

const callbackify = original => (...args) => {
  const callback = args.pop()
  const tell = (...outcome) => require('host').guarded(() => callback(...outcome))
  original(...args).then(value => tell(null, value), tell)
}

function inherits(child, parent) {
  child.super_ = parent
  Object.setPrototypeOf(child.prototype, parent.prototype)
}

const types = { isNativeError: value => value instanceof Error }
for (const tag of ['ArrayBuffer', 'AsyncFunction', 'Date', 'Map', 'Promise', 'RegExp', 'Set', 'Uint8Array']) {
  types[`is${tag}`] = value => tagOf(value) === tag
}

module.exports = {
  callbackify, format, inherits, inspect, isDeepStrictEqual, promisify, types,
  deprecate: original => original,
  debuglog: () => () => {},
  stripVTControlCharacters: text => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, ''),
  get TextDecoder() { return TextDecoder },
  get TextEncoder() { return TextEncoder },
}
