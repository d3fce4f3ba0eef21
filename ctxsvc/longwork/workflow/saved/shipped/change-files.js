export const meta = {
  name: 'change-files',
  description: 'Make one change in many files, check each, repair once, then check the whole. args: change, files?',
  phases: [{ title: 'List' }, { title: 'Change' }, { title: 'Check' }],
}

const { change } = args ?? {}
if (typeof change !== 'string' || !change.trim()) throw new Error('args.change must say what to change')
if (args.files && !Array.isArray(args.files)) throw new Error('args.files must be a list of paths')
const object = properties => ({ type: 'object', properties, required: Object.keys(properties) })
const verdict = object({ ok: { type: 'boolean' }, detail: { type: 'string' } })

phase('List')
const listed = args.files ? args : await agent(
  `List every file that this change has to touch. Search thoroughly, leave out generated and vendored files, and change nothing.\n\n${change}`,
  { label: 'List the files', schema: object({ files: { type: 'array', items: { type: 'string' } } }) })
if (!listed) throw new Error('the files could not be listed')

const attempt = (file, objection) => agent(
  `Make this change in ${file}, and in no other file: others are working on those now, so the project may not build yet. Part of it may be done already.\n\n${change}` +
  (objection ? `\n\nA check of the last attempt found: ${objection}` : ''),
  { label: `${objection ? 'Repair' : 'Change'} ${file}`, phase: 'Change', isolation: 'auto' })

// After a conflict, the change is made again on the files as they are by then.
async function edit(file, objection) {
  try {
    return await attempt(file, objection)
  } catch (error) {
    if (error.code !== 'MERGE_CONFLICT') throw error
    const again = await attempt(file, objection)
    if (again !== null) await discard(error)
    return again
  }
}

const inspect = (file, number) => agent(
  `Read ${file}. Say whether this change is complete and correct in it, with nothing else harmed, and if not, exactly what is wrong. Change nothing.\n\n${change}`,
  { label: `Check ${file} (attempt ${number})`, phase: 'Change', schema: verdict })

phase('Change')
const files = [...new Set(listed.files)]
const checks = await pipeline(files, async file => {
  const first = await edit(file) === null ? null : await inspect(file, 1)
  if (!first || first.ok) return first
  return await edit(file, first.detail || 'it is not complete') === null ? first : inspect(file, 2)
})

phase('Check')
const done = files.filter((_, i) => checks[i]?.ok)
const project = await agent(
  `This change has just been made in ${done.length} of ${files.length} files. Build the project and run its tests. Say whether they pass, quoting any failure. Change nothing.\n\n${change}`,
  { label: 'Check the project', schema: verdict })
const failed = files.flatMap((file, i) => checks[i]?.ok ? [] : [{ file, detail: checks[i]?.detail ?? 'an agent failed' }])
if (failed.length > 0) fail(`the change failed in ${failed.length} of ${files.length} files`)
else if (!project) fail('the project could not be checked')
else if (!project.ok) fail(`the project fails its check: ${project.detail}`)
return { done, failed, project }
