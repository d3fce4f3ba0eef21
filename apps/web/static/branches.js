// What has become of the changes of a run's isolated children.
import { h } from './vendor/preact.js'
import { joined } from './format.js'
import { t } from './i18n.js'
import { badge, fold } from './ui.js'

/** @param {string} status @returns {{text: string, tone: import('./ui.js').Tone}} */
function statusBadge(status) {
  switch (status) {
    case 'merged': return { text: t('Merged'), tone: 'good' }
    case 'conflict': return { text: t('Merge conflict'), tone: 'bad' }
    case 'held': return { text: t('Held back'), tone: 'warn' }
    case 'kept': return { text: t('Unfinished work'), tone: 'warn' }
    default: return { text: t('Discarded'), tone: '' }
  }
}

/** @param {Changes} changes */
const hasBranch = ({ status }) => status !== 'merged' && status !== 'discarded'

/** @param {{label?: string, changes: Changes}} work */
function branchLine({ label, changes }) {
  const paths = (changes.conflicts ?? changes.files).join(', ')
  return h('div', { class: 'line', title: changes.reason },
    badge(statusBadge(changes.status)), h('span', { class: 'clip' }, label),
    hasBranch(changes) && h('code', null, changes.branch),
    h('span', { class: 'muted clip grow' }, paths))
}

/** It is open while some work is left on a branch. @param {Entry[]} entries */
export function branchList(entries) {
  /** @type {Map<string, {label?: string, changes: Changes}>} */
  const latest = new Map()
  for (const { label, changes } of entries) if (changes) latest.set(changes.branch, { label, changes })
  const all = [...latest.values()]
  const merged = all.filter(({ changes }) => changes.status === 'merged').length
  const left = all.filter(({ changes }) => hasBranch(changes)).length
  return all.length > 0 && fold({
    class: 'row branches', open: left > 0 || all.length <= 5,
    summary: [
      h('strong', null, t('Worktrees')),
      h('span', { class: 'grow' }, joined(t('{0} merged', merged), left && t('{0} on branches', left))),
    ],
    body: () => all.map(branchLine),
  })
}
