package handover

var SettingsOf = settingsOf
