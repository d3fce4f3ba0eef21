// How failures are worded for people and models.

// missing is the error for something of Node's or of DeepSeek Harness's that dsh lacks.
exports.missing = what => Object.assign(new Error(`dsh has no ${what} for plugins`), { isMissing: true })

// explain gives an error's message, its place in the author's source, and any refusal that it leaves out.
exports.explain = (error, refusals = []) => {
  let text
  if (error instanceof Error) {
    text = /^(Type|Range|Reference|Syntax)Error$/.test(error.name) ? `${error.name}: ${error.message}` : error.message
    const cause = error.cause?.message
    if (cause && !text.includes(cause)) text += `: ${cause}`
    const place = error.place || native.placeOf(String(error.stack))
    text = (text || error.name) + (place && ` (at ${place})`)
  } else {
    text = require('node/util').format(error) || 'it threw an empty string'
  }
  return exports.withRefusals(text, refusals)
}

// withRefusals makes sure that a refusal is heard of, even if the plugin caught it.
exports.withRefusals = (text, refusals) => {
  const isTold = refusal => text.includes(/grants: \[\W?([^"\]]+)/.exec(refusal)?.[1] ?? refusal) && text.includes('grants: [')
  return [text, ...refusals.filter(refusal => !isTold(refusal)).slice(0, 3).map(refusal => `[dsh: ${refusal}]`)].join('\n')
}
