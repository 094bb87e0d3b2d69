"""Offline pages, drawn in the browser by plotly.js."""
