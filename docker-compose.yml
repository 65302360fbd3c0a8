# One broker, two workers and the server. From this machine the broker is 127.0.0.1:9092.

x-worker: &worker
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  depends_on:
    kafka:
      condition: service_healthy
  volumes:
    - library:/data
  healthcheck: &health
    test:
      - CMD
      - python
      - -c
      - from urllib.request import urlopen; urlopen("http://127.0.0.1:9464/health")
    interval: 15s
    timeout: 10s
    start_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - topics:/var/lib/kafka/data
    # Setting any property drops all of the image's defaults, so all that it needs are here.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,WORKERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,WORKERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,WORKERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: WORKERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 60s

  # For more of them: docker compose up --scale fingerprinter=4
  fingerprinter:
    <<: *worker
    command: worker fingerprinter --broker kafka:19092 --monitor 0.0.0.0:9464

  judge:
    <<: *worker
    command: >-
      worker matcher resolver writer renderer --broker kafka:19092 --monitor 0.0.0.0:9464
      --shards ${SHARDS:-2}
    ports:
      - 127.0.0.1:9464:9464

  server:
    <<: *worker
    command: serve --broker kafka:19092 --host 0.0.0.0
    environment:
      SAMEFRAME_TOKEN: ${SAMEFRAME_TOKEN:-random}
    ports:
      - 127.0.0.1:8377:8377
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8377/health")

volumes:
  topics:
  library:
