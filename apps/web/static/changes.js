// What a session has done to files, by turn or in all.
import { h } from './vendor/preact.js'
import { act, call, messageOf } from './api.js'
import { t } from './i18n.js'
import { diff, diffLines } from './markdown.js'
import { redraw, toast } from './state.js'
import { badge, button, closeDialog, fold, openDialog, select } from './ui.js'

/** @type {{session: string, turn: number, asked: string, list?: ChangeList, problem?: string}} */
let shown = { session: '', turn: 0, asked: '' }

/** Fetches the changes when they may differ from those that are shown. @param {Session} session */
async function refresh({ id, events, status }) {
  if (shown.session !== id) shown = { session: id, turn: 0, asked: '' }
  const view = shown, asked = `${view.turn} ${status.running ? 'running' : events} ${status.owed}`
  if (view.asked === asked) return
  view.asked = asked
  const answer = await call('changes', { session: id, turn: view.turn })
    .then(list => ({ list, problem: undefined }), error => ({ list: undefined, problem: messageOf(error) }))
  if (view.asked !== asked) return
  Object.assign(view, answer)
  redraw()
}

/** @param {{session: Session}} props */
export function changesView({ session }) {
  refresh(session)
  const { list, problem } = shown
  return h('div', { class: 'changes' }, h('div', { class: 'column' },
    problem && h('p', { class: 'problem', role: 'alert' }, problem),
    list && [
      list.turns.length > 0 && turnPicker(list),
      session.status.running && h('p', { class: 'muted' }, t('The running turn shows here when it ends.')),
      list.files.length === 0 && h('p', { class: 'muted' }, t('No files have been changed.')),
      list.files.map(file => fileRow({ session: session.id, list, file })),
    ]))
}

/** @param {ChangeList} list */
function turnPicker({ turns, turn, files }) {
  /** @param {string} value */
  function onchoose(value) {
    shown.turn = Number(value)
    redraw()
  }
  /** @type {[string, string][]} */
  const options = turns.map(({ number, prompt }) => [String(number), t('Turn {0}: {1}', number, prompt)])
  return h('div', { class: 'line' },
    select({ label: t('Changes'), value: String(turn), options: [['0', t('The whole session')], ...options], onchoose }),
    h('span', { class: 'grow' }),
    h('span', { class: 'muted' }, t('Files: {0}', files.length)))
}

/** @param {{session: string, list: ChangeList, file: FileDiff}} props */
function fileRow({ session, list, file }) {
  const { name, status, modes, diff: unified = '', opaque, added, removed } = file
  const summary = [
    h('span', { class: 'clip name', title: name }, name),
    status === 'added' && badge({ text: t('New'), tone: 'good' }),
    status === 'deleted' && badge({ text: t('Deleted'), tone: 'bad' }),
    modes && badge({ text: modes }),
    h('span', { class: 'grow' }),
    unified && h('span', { class: 'counts' },
      h('span', { class: 'good' }, `+${added}`), ' ', h('span', { class: 'bad' }, `-${removed}`)),
    button({ label: t('Revert'), kind: 'plain', onclick: () => confirmRevert({ session, turn: list.turn, name }) }),
  ]
  const body = () => (unified ? diff(unified)
    : h('p', { class: 'muted' }, opaque ? t('It is binary, or too large to show.') : t('No lines differ.')))
  const open = list.files.length <= 20 && diffLines(unified).length <= 200
  return h('div', { key: `${list.turn} ${name}` }, fold({ class: 'row', summary, body, open }))
}

/** @param {{session: string, turn: number, name: string}} file */
function confirmRevert(file) {
  async function revert() {
    closeDialog()
    if (await act('revert', file)) toast(t('Reverted {0}', file.name))
  }
  const body = () => h('div', { class: 'confirm' },
    h('strong', { class: 'verbatim' }, file.name),
    h('p', null, t('These changes are taken back for good. The conversation stays, and the agent is told.')),
    h('footer', null,
      button({ label: t('Cancel'), onclick: closeDialog }),
      button({ label: t('Revert'), kind: 'danger', onclick: revert })))
  openDialog({ title: t('Revert this file?'), body })
}
