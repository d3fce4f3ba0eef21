// Connects before the views have loaded, so that the server reads the session meanwhile.
import { connect } from './api.js'
import { go } from './state.js'

go(location.pathname)
connect()
