export const meta = {
  name: 'review-changes',
  description: 'Review each changed file, then try to refute each finding. args: base?, files?, focus?',
  phases: [{ title: 'List' }, { title: 'Review' }, { title: 'Refute' }],
}

const { base = 'HEAD', focus = 'bugs, security holes and lost data' } = args ?? {}
if (args?.files && !Array.isArray(args.files)) throw new Error('args.files must be a list of paths')
const object = properties => ({ type: 'object', properties, required: Object.keys(properties) })
const string = { type: 'string' }
const finding = object({ line: { type: 'integer' }, problem: string, scenario: string })

phase('List')
const listed = args?.files ? args : await agent(
  `List the files that differ from the git revision ${base}, and new untracked ones. Leave out deleted, generated and binary files. Change nothing.`,
  { label: 'List the changed files', schema: object({ files: { type: 'array', items: string } }) })
if (!listed) throw new Error('the changed files could not be listed')

const review = file => agent(
  `Review the changes to ${file} since the git revision ${base} (all of it, if it is new) for ${focus}. Read the code around them and its callers.
Report only problems that the changes bring in, each with its line and a concrete scenario in which it goes wrong. No findings is a good answer. Change nothing.`,
  { label: `Review ${file}`, phase: 'Review', schema: object({ findings: { type: 'array', items: finding } }) })

const refute = (file, claim) => agent(
  `A reviewer makes this claim about ${file}:\n${JSON.stringify(claim)}
Try to prove it wrong: trace the scenario through the real code, and look for the guard, caller or test that prevents it. Say whether you refuted it, and give your evidence. Change nothing.`,
  { label: `Refute ${file}:${claim.line}`, phase: 'Refute', schema: object({ refuted: { type: 'boolean' }, evidence: string }) })

phase('Review')
const files = [...new Set(listed.files)]
const reviews = await pipeline(files, review, (found, file) =>
  found && pipeline(found.findings, async claim => ({ file, ...claim, verdict: await refute(file, claim) })))

// A child that failed is no evidence either way, so its work is listed as not done.
const findings = reviews.flatMap(list => list ?? [])
return {
  confirmed: findings.filter(f => f.verdict?.refuted === false),
  refuted: findings.filter(f => f.verdict?.refuted).length,
  unchallenged: findings.filter(f => !f.verdict),
  unreviewed: files.filter((_, i) => !reviews[i]),
}
