// The service llm, on the host's llm.ask. The answer comes as one piece.
const host = require('host')
const { missing } = require('errors')
const { textOf } = require('services')

function questionOf({ provider, model, system, messages, tools, maxTokens }) {
  const isText = ({ content }) => typeof content === 'string' || content.every(block => block.type === 'text')
  if (tools?.length > 0 || !messages.every(isText)) throw missing('tools or images in llm.stream')
  const joined = (...texts) => texts.filter(Boolean).join('\n\n')
  const turns = [{}]
  for (const { role, content } of messages) {
    if (role === 'system') {
      system = joined(system, textOf(content))
      continue
    }
    const side = role === 'assistant' ? 'answer' : 'prompt'
    if (side === 'prompt' && turns.at(-1).answer) turns.push({})
    turns.at(-1)[side] = joined(turns.at(-1)[side], textOf(content))
  }
  const { prompt } = turns.pop()
  return { prompt, earlier: turns, system, maxTokens, model: model && provider ? `${provider}/${model}` : model }
}

async function chunksOf(question, signal) {
  try {
    const { text, truncated, usage } = await host.call('llm.ask', question, { signal })
    return [
      { type: 'block-start', index: 0, blockType: 'text' },
      { type: 'text-delta', index: 0, text },
      { type: 'block-end', index: 0, block: { type: 'text', text } },
      ...(usage ? [{ type: 'usage', usage }] : []),
      { type: 'finish', reason: { kind: truncated ? 'max-tokens' : 'stop' } },
    ]
  } catch ({ code, message }) {
    return [{ type: 'finish', reason: { kind: signal?.aborted ? 'aborted' : 'error', failure: { code, message } } }]
  }
}

exports.stream = options => {
  const chunks = chunksOf(questionOf(options), options.signal).then(all => all.values())
  return { next: async () => (await chunks).next(), [Symbol.asyncIterator]() { return this } }
}
