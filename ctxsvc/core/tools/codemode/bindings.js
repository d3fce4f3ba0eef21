// Turns the global tools from a list of names into an object of functions.
(host, maxUnanswered) => {
  class ToolCallError extends Error {}
  ToolCallError.prototype.name = 'ToolCallError'

  // In TypeScript, an optional argument that is undefined has not been given.
  const given = args => args?.constructor === Object
    ? Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined))
    : args

  function valueOf(answer) {
    for (const { path, digits } of answer.bigInts) {
      BigInt.prototype.toJSON ??= function () { return String(this) } // Without it, JSON.stringify throws.
      const keys = ['value', ...path], last = keys.pop()
      keys.reduce((holder, key) => holder[key], answer)[last] = BigInt(digits)
    }
    return answer.value
  }

  let unanswered = 0
  const bound = Object.create(null)
  for (const name of tools) {
    bound[name] = async (args = {}) => {
      const error = new ToolCallError() // made before any await, so that it has the program's line
      try {
        if (++unanswered > maxUnanswered) host.flood()
        return valueOf(await host.call({ name, args: given(args) }))
      } catch ({ code, message }) {
        if (code === 'NOT_JSON') [code, message] = ['INVALID_ARGS', `the arguments must be plain JSON, but ${message}`]
        throw Object.assign(error, { toolName: name, message }, code && code !== 'UNKNOWN' && { code })
      } finally {
        unanswered--
      }
    }
  }
  Object.assign(globalThis, { tools: bound, ToolCallError })
}
