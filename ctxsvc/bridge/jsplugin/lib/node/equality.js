// Deep strict equality, as node:util and node:assert have it.
const { bytesOf } = require('text')

const tagOf = value => Object.prototype.toString.call(value).slice(8, -1)
const isEnumerable = (value, key) => Object.prototype.propertyIsEnumerable.call(value, key)
const keysOf = value => Reflect.ownKeys(value).filter(key => isEnumerable(value, key))

// stateOf gives what an object holds besides its enumerable members.
function stateOf(value) {
  if (Array.isArray(value)) return [value.length]
  if (value instanceof Error) return [value.name, value.message, value.cause, value.errors]
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return [native.decode(bytesOf(value), 'hex')]
  if (value instanceof RegExp) return [value.source, value.flags, value.lastIndex]
  if ([Date, Number, String, Boolean, BigInt, Symbol].some(kind => value instanceof kind)) return [value.valueOf()]
  if (['Headers', 'FormData'].includes(value.constructor?.name) && value[Symbol.iterator]) return [[...value]]
  return ['URL', 'URLSearchParams'].includes(tagOf(value)) ? [String(value)] : []
}

// What these hold cannot be seen, so each is equal only to itself.
const isOpaque = value => [Promise, WeakMap, WeakSet].some(kind => value instanceof kind)

// pairsOff reports whether each item has an equal of its own among the others.
function pairsOff(items, others, equal) {
  return items.length === others.length && items.every(item => {
    const at = others.findIndex(other => equal(item, other))
    if (at >= 0) others.splice(at, 1)
    return at >= 0
  })
}

// compare has the pairs that it is in the middle of, which a cycle leads back to.
function compare(a, b, open) {
  if (Object.is(a, b)) return true
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return false
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b) || tagOf(a) !== tagOf(b) || isOpaque(a)) return false
  if (open.some(pair => pair[0] === a && pair[1] === b)) return true
  const within = [...open, [a, b]]
  const equal = (one, other) => compare(one, other, within)

  const state = stateOf(b)
  if (!stateOf(a).every((part, i) => equal(part, state[i]))) return false
  if ((a instanceof Set || a instanceof Map) && !pairsOff([...a], [...b], equal)) return false
  const keys = keysOf(a)
  return keys.length === keysOf(b).length && keys.every(key => isEnumerable(b, key) && equal(a[key], b[key]))
}

module.exports = { tagOf, isDeepStrictEqual: (a, b) => compare(a, b, []) }
