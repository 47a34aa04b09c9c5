apiVersion: v2
name: ferry-manager
description: Ferry's manager, one job queue in front of many clusters
type: application
version: 0.2.0
appVersion: 0.2.0
