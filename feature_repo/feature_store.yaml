# The stable project, for the stock `feast` commands and for other Feast clients.
# It needs SHELFWISE_HOME (an absolute path) and SHELFWISE_REDIS_URL in the environment.
project: shelfwise
provider: local
entity_key_serialization_version: 3
registry:
  path: ${SHELFWISE_HOME}/feast/registry.db
  serve_features_while_materializing: true
offline_store:
  type: duckdb
online_store:
  type: shelfwise.store.feast_plugins.RedisUrlOnlineStore
  connection_string: ${SHELFWISE_REDIS_URL}
batch_engine:
  type: shelfwise.store.feast_plugins.ArrowEngine
