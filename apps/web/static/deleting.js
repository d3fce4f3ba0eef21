// Deleting a session.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { forgetDrafts } from './drafts.js'
import { t } from './i18n.js'
import { forgetOutgoing } from './outbox.js'
import { changes, go, redraw, route, toast } from './state.js'
import { button, closeDialog, openDialog } from './ui.js'

/** @param {{session: string, title?: string}} props */
export function confirmDeletion({ session, title }) {
  let deleting = false
  async function remove() {
    deleting = true
    redraw()
    const done = await act('delete', { session })
    deleting = false
    if (!done) return redraw()
    forgetDrafts(session)
    forgetOutgoing(session)
    closeDialog()
    if (route().session === session) go('/')
    changes.dispatchEvent(new Event('deleted'))
    toast(t('Deleted'))
  }
  const body = () => h('div', { class: 'confirm' },
    h('strong', { class: 'verbatim' }, title || t('Untitled')),
    h('p', null,
      t('Its work is stopped, and it is deleted for good with its subagents and runs. Files and forks stay.')),
    h('footer', null,
      button({ label: t('Cancel'), onclick: closeDialog }),
      button({ label: t('Delete'), kind: 'danger', disabled: deleting, onclick: remove })))
  openDialog({ title: t('Delete this session?'), body })
}
