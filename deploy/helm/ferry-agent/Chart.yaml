apiVersion: v2
name: ferry-agent
description: Ferry's agent, which joins this cluster to a manager as a worker
type: application
version: 0.2.0
appVersion: 0.2.0
