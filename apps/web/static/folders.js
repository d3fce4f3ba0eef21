// A dialog for finding a folder on the machine that dsh runs on.
import { h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { t } from './i18n.js'
import { redraw } from './state.js'
import { button, closeDialog, form, icon, iconButton, openDialog } from './ui.js'

/** @param {{start: string, onchoose: (path: string) => void}} props */
export async function chooseFolder({ start, onchoose }) {
  /** @type {Folder} */
  let folder = { path: '', parent: '', folders: [] }
  let typed = '', problem = '', visits = 0

  /** Reports whether the folder could be read. @param {string} path */
  async function visit(path) {
    const turn = ++visits
    try {
      const found = await call('folders', { path })
      if (turn !== visits) return false
      folder = found
      typed = found.path
      problem = ''
    } catch (error) {
      problem = messageOf(error)
    }
    redraw()
    return !problem
  }
  async function choose() {
    if (typed !== folder.path && !await visit(typed)) return
    closeDialog()
    onchoose(folder.path)
  }
  /** @param {string} name */
  const entry = name => h('li', null,
    h('button', { type: 'button', class: 'plain line', onclick: () => visit(`${folder.path}/${name}`) },
      icon('folder'), h('span', { class: 'clip' }, name)))

  const body = () => h('div', { class: 'folders' },
    form({ class: 'line', onsubmit: () => visit(typed) },
      iconButton({
        icon: 'up', label: t('Parent folder'), disabled: folder.parent === folder.path,
        onclick: () => visit(folder.parent),
      }),
      h('input', {
        class: 'grow mono', value: typed, spellcheck: false, autofocus: true, 'aria-label': t('Workspace'),
        oninput: event => { typed = event.currentTarget.value },
      })),
    problem && h('p', { class: 'problem', role: 'alert' }, problem),
    h('ul', { key: folder.path },
      folder.folders.map(entry),
      !folder.folders.length && h('li', { class: 'empty' }, t('No folders here')),
      folder.cut && h('li', { class: 'empty' }, t('There are more. Type the name of one.'))),
    button({ label: t('Use this folder'), kind: 'primary', onclick: choose }))

  if (!await visit(start)) await visit('')
  openDialog({ title: t('Choose a folder'), body })
}
