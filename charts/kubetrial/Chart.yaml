apiVersion: v2
name: kubetrial
description: A descheduler and a second scheduler whose plugins are sandboxed WebAssembly components
type: application
version: 0.1.1
appVersion: 0.1.1
