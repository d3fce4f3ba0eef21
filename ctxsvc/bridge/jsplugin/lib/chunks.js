// The chunks that a provider of models sends.
const host = require('host')
const { PairJoiner } = require('text')

// sending runs a provider with its function send. Every chunk goes out in order, whole and before the answer,
// whether or not the provider waits for it.
exports.sending = async (call, provide) => {
  const joiners = Object.entries({ reasoning: new PairJoiner(), text: new PairJoiner() })
  let queue = Promise.resolve()
  let ended = false

  function enqueue(chunk) {
    const sent = queue.then(() => call.send(chunk))
    queue = sent.catch(() => {}) // Only a cancelled call fails, and that needs no report.
    return sent
  }

  function send(given) {
    if (ended) return Promise.reject(new Error('a chunk was sent after the provider had returned'))
    const chunk = { ...given }
    for (const [name, joiner] of joiners) {
      if (typeof chunk[name] === 'string') chunk[name] = joiner.take(chunk[name])
    }
    return enqueue(JSON.parse(host.encode(chunk))) // The provider may change its own objects meanwhile.
  }

  try {
    return await provide(send)
  } finally {
    for (let last; last !== queue;) await (last = queue)
    ended = true
    for (const [name, joiner] of joiners) {
      if (joiner.rest()) enqueue({ [name]: joiner.rest() })
    }
    await queue
  }
}
