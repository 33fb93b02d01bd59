BEGIN TRANSACTION;
CREATE TABLE changes (
    number BIGINT PRIMARY KEY,
    change TEXT NOT NULL
);
INSERT INTO "changes" VALUES(1,'link 0 gone');
CREATE TABLE click_writers (
    writer     BIGINT PRIMARY KEY,
    last_batch BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
INSERT INTO "click_writers" VALUES(1367090431048742319,1,1798228945228);
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO "counters" VALUES('codes',1);
INSERT INTO "counters" VALUES('changes',1);
CREATE TABLE links (
    domain_id    BIGINT NOT NULL,
    code         TEXT   NOT NULL,
    id           BIGINT NOT NULL,
    workspace_id BIGINT,
    url          TEXT   NOT NULL,
    created_at   BIGINT,
    expires_at   BIGINT,
    clicks       BIGINT NOT NULL,
    PRIMARY KEY (domain_id, code)
);
INSERT INTO "links" VALUES(0,'2RwN',6169597998550927996,NULL,'https://example.com/shared',1798228944914,NULL,2);
INSERT INTO "links" VALUES(0,'docs/café',4568087095252071766,NULL,'https://example.com/größe',1798228944918,NULL,1);
INSERT INTO "links" VALUES(0,'lasting',3488566606279825403,NULL,'https://example.com/lasting',1798228944919,4951828944919,0);
INSERT INTO "links" VALUES(0,'ended',1787957317100003020,NULL,'https://example.com/ended',1700000000000,1700000001000,0);
CREATE TABLE shared_codes (
    url_md5 TEXT PRIMARY KEY,
    code    TEXT NOT NULL
);
INSERT INTO "shared_codes" VALUES('d4e42f8ea86d9a78a4cd5b6a65957d80','2RwN');
CREATE TABLE waypost_format (version BIGINT PRIMARY KEY);
INSERT INTO "waypost_format" VALUES(1);
COMMIT;
