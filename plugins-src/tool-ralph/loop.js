// The workflow that every Ralph run executes. The model can change only args.
const { objective, maxRounds, maxHandoffChars, stallRounds } = args

const strings = { type: 'array', items: { type: 'string' } }
const schema = {
  type: 'object',
  properties: {
    status: { type: 'string', enum: ['continue', 'complete', 'blocked'] },
    summary: { type: 'string' },
    evidence: strings,
    nextSteps: strings,
    blocker: { type: 'string' },
  },
  required: ['status', 'summary', 'evidence', 'nextSteps', 'blocker'],
  additionalProperties: false,
}

const prompt = (round, handoff, check) => `You are a fresh worker in a Ralph loop. You have neither the conversation that started it nor those of earlier workers. Do not call the ralph tool.

Objective:
${objective}

This is round ${round} of at most ${maxRounds}.

The shared workspace is the loop's memory, and it is the authority. Inspect it first and keep the work that is already there. Make concrete progress, verify it, and check what the handoff says against what you find.

${handoff ? `Handoff from the previous round:\n${JSON.stringify(handoff)}` : 'This is the first round, so there is no handoff.'}
${check ? `\nCompletion was claimed, but the user's check failed (${check.ending}). Fix the cause, not the check.\nCommand: ${check.command}\nOutput:\n${check.output}\n` : ''}
End with a report, which is all that the next worker will be told. Keep it under ${maxHandoffChars} characters, always give a summary, and leave no list entry blank.
- continue: work remains. Give at least one of nextSteps, and an empty blocker.
- complete: the whole objective is met. Give at least one piece of evidence, no nextSteps, and an empty blocker.
- blocked: only a person or an outside change can help. Say what is needed in blocker.`

function tidy({ status, summary, evidence, nextSteps, blocker }) {
  const trim = text => text.trim()
  return {
    status,
    summary: trim(summary),
    evidence: evidence.map(trim),
    nextSteps: nextSteps.map(trim),
    blocker: trim(blocker),
  }
}

function problemWith(report) {
  const { status, summary, evidence, nextSteps, blocker } = report
  if ([summary, ...evidence, ...nextSteps].includes('')) return 'has a blank summary or list entry'
  if ((status === 'blocked') !== (blocker !== '')) return 'must name a blocker exactly when its status is blocked'
  if (status === 'continue' && nextSteps.length === 0) return 'says continue but gives no next step'
  if (status === 'complete' && (evidence.length === 0 || nextSteps.length > 0)) {
    return 'says complete, which needs evidence and no next steps'
  }
  if (JSON.stringify(report).length > maxHandoffChars) return `is longer than maxHandoffChars (${maxHandoffChars})`
  return ''
}

// The workspace is looked at only while the report repeats itself.
let workspace, unchanged = 0
async function stalled(repeated) {
  const before = workspace
  workspace = repeated && stallRounds > 0 && await loop.workspace()
  unchanged = workspace && workspace === before ? unchanged + 1 : 0
  return unchanged > 0 && unchanged % stallRounds === 0
}

phase('Fresh-agent rounds')
let report = null, check = null
for (let round = 1; ; round++) {
  const answer = await agent(prompt(round, report, check), { label: `Ralph round ${round}`, schema })
  if (answer === null) return { status: 'round-failed', roundsStarted: round, report }

  // loop.stop() is true only once, so a resumed loop goes on past what stopped it.
  const stops = async () => round === maxRounds || loop.stop()
  const next = tidy(answer)
  const problem = problemWith(next)
  if (problem && await stops()) throw `the report of round ${round} ${problem}`
  if (problem) continue

  const repeated = JSON.stringify(next) === JSON.stringify(report)
  report = next
  check = report.status === 'complete' ? await loop.check() : null
  const status =
    report.status === 'complete' && (!check || check.passed) ? 'complete'
    : report.status === 'blocked' && await stops() ? 'blocked'
    : round === maxRounds ? 'budget-limited'
    : await stalled(repeated) && await stops() ? 'stalled'
    : ''
  loop.report({ number: round, report, check, status })
  if (status) return { status, roundsStarted: round, report, check }
}
