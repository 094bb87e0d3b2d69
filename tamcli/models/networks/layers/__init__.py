"""The networks themselves, in torch. Nothing here knows about time series files, origins or specs."""
