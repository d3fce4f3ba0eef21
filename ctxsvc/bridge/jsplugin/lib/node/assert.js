// node:assert. Its deep comparisons are always strict.
const { inspect, isDeepStrictEqual } = require('node/util')

class AssertionError extends Error {
  name = 'AssertionError'
  code = 'ERR_ASSERTION'
}

function check(holds, message, otherwise) {
  if (!holds) throw message instanceof Error ? message : new AssertionError(message ?? otherwise())
}

const comparing = (holds, relation) => (actual, expected, message) =>
  check(holds(actual, expected), message, () => `expected ${inspect(actual)} ${relation} ${inspect(expected)}`)

function fits(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error))
  if (expected === Error || expected?.prototype instanceof Error) return error instanceof expected
  if (typeof expected === 'function') return expected(error) === true
  if (typeof expected !== 'object') return true
  const has = key => (expected[key] instanceof RegExp ? expected[key].test(error[key]) : isDeepStrictEqual(error[key], expected[key]))
  return [...Object.keys(expected), ...(expected instanceof Error ? ['name', 'message'] : [])].every(has)
}

const checkError = (error, expected, message) =>
  check(fits(error, expected), message, () => `expected ${inspect(error)} to fit ${inspect(expected)}`)

function make(equal) {
  const ok = (value, message) => check(value, message, () => `expected ${inspect(value)} to be truthy`)
  const deepEqual = comparing(isDeepStrictEqual, 'to deeply equal')
  const notDeepEqual = comparing((a, b) => !isDeepStrictEqual(a, b), 'not to deeply equal')
  return Object.assign(ok, {
    ok, AssertionError, deepEqual, notDeepEqual, deepStrictEqual: deepEqual, notDeepStrictEqual: notDeepEqual,
    equal: comparing(equal, 'to equal'),
    notEqual: comparing((a, b) => !equal(a, b), 'not to equal'),
    strictEqual: comparing(Object.is, 'to equal'),
    notStrictEqual: comparing((a, b) => !Object.is(a, b), 'not to equal'),
    match: comparing((text, pattern) => pattern.test(text), 'to match'),
    doesNotMatch: comparing((text, pattern) => !pattern.test(text), 'not to match'),
    fail: message => check(false, message, () => 'failed'),
    throws(work, expected, message) {
      try {
        work()
      } catch (error) {
        return checkError(error, expected, message)
      }
      check(false, message, () => 'expected it to throw')
    },
    async rejects(work, expected, message) {
      const unmet = new AssertionError(message ?? 'expected it to reject') // It is made here to have the caller's line.
      await (typeof work === 'function' ? work() : work).then(() => Promise.reject(unmet), error => checkError(error, expected, message))
    },
  })
}

const strict = make(Object.is)
module.exports = Object.assign(make((a, b) => a == b), { strict: Object.assign(strict, { strict }) })
