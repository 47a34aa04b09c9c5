apiVersion: v2
name: ferry-manager
description: Ferry's manager, one job queue in front of many clusters
type: application
version: 0.1.0
appVersion: 0.1.0
