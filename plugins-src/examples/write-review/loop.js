const { task, maxRounds } = args

const schema = {
  type: 'object',
  properties: { approved: { type: 'boolean' }, problems: { type: 'array', items: { type: 'string' } } },
  required: ['approved', 'problems'],
  additionalProperties: false,
}

async function ask(label, prompt, options) {
  const answer = await agent(prompt, { label, ...options })
  if (answer === null) throw `${label} failed`
  return answer
}

let draft, review
for (let round = 1; ; round++) {
  const revision = review ? `\n\nRevise this draft:\n${draft}\n\nFix these problems:\n- ${review.problems.join('\n- ')}` : ''
  draft = await ask(`Writer ${round}`, `Write what this task asks for, and answer with the text alone.\n\nTask:\n${task}${revision}`)
  review = await ask(`Reviewer ${round}`, `Review a draft. Approve it if it meets the task, and otherwise list its problems.\n\nTask:\n${task}\n\nDraft:\n${draft}`, { schema })
  if (review.approved || round === maxRounds) return { ...review, rounds: round, draft }
}
