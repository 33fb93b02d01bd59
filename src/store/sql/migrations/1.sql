-- Times are milliseconds since 1970. Domain 0 is the root.
CREATE TABLE links (
    domain_id       BIGINT NOT NULL,
    code            TEXT   NOT NULL,
    id              BIGINT NOT NULL,
    revision        BIGINT NOT NULL,
    workspace_id    BIGINT,
    url             TEXT   NOT NULL,
    created_at      BIGINT,
    expires_at      BIGINT,
    details         TEXT,
    clicks          BIGINT NOT NULL,
    bot_clicks      BIGINT NOT NULL,
    last_clicked_at BIGINT,
    PRIMARY KEY (domain_id, code)
);

CREATE TABLE records (
    collection TEXT NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);

-- How many records each has, since COUNT reads them all.
CREATE TABLE collections (
    name TEXT   PRIMARY KEY,
    size BIGINT NOT NULL
);

CREATE TABLE shared_codes (
    url_md5 TEXT PRIMARY KEY,
    code    TEXT NOT NULL
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

INSERT INTO counters (name, value) VALUES ('codes', 0), ('changes', 0);

CREATE TABLE changes (
    number BIGINT PRIMARY KEY,
    change TEXT NOT NULL
);

CREATE TABLE click_writers (
    writer     BIGINT PRIMARY KEY,
    last_batch BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
