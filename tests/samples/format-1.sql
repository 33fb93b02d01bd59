BEGIN TRANSACTION;
CREATE TABLE changes (
    number BIGINT PRIMARY KEY,
    change TEXT NOT NULL
);
INSERT INTO "changes" VALUES(1,'record blocks blocked.example');
INSERT INTO "changes" VALUES(2,'link 0 banned');
INSERT INTO "changes" VALUES(3,'record workspaces 6173355772936354285');
INSERT INTO "changes" VALUES(4,'record claims 6173355772936354285/go.acme.example');
INSERT INTO "changes" VALUES(5,'record holders go.acme.example');
INSERT INTO "changes" VALUES(6,'record claims 6173355772936354285/go.acme.example');
INSERT INTO "changes" VALUES(7,'link 0 deleted');
CREATE TABLE click_writers (
    writer     BIGINT PRIMARY KEY,
    last_batch BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
INSERT INTO "click_writers" VALUES(4084100398204933143,1,1798233986949);
CREATE TABLE collections (
    name TEXT   PRIMARY KEY,
    size BIGINT NOT NULL
);
INSERT INTO "collections" VALUES('plans',1);
INSERT INTO "collections" VALUES('blocks',1);
INSERT INTO "collections" VALUES('bans',1);
INSERT INTO "collections" VALUES('workspace_names',1);
INSERT INTO "collections" VALUES('workspaces',1);
INSERT INTO "collections" VALUES('keys:6173355772936354285',1);
INSERT INTO "collections" VALUES('claims',1);
INSERT INTO "collections" VALUES('holders',1);
INSERT INTO "collections" VALUES('links:6173355772936354285',2);
INSERT INTO "collections" VALUES('plain_links:6173355772936354285',1);
INSERT INTO "collections" VALUES('unique:6173355772936354285',1);
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO "counters" VALUES('codes',4);
INSERT INTO "counters" VALUES('changes',7);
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
INSERT INTO "links" VALUES(0,'2o4D',5146022524301460479,5146022524301460479,NULL,'https://example.com/shared',1798233985978,NULL,NULL,2,0,NULL);
INSERT INTO "links" VALUES(0,'docs/café',502147658856634755,502147658856634755,NULL,'https://example.com/größe',1798233985982,NULL,NULL,1,0,NULL);
INSERT INTO "links" VALUES(0,'lasting',2654189584728098409,2654189584728098409,NULL,'https://example.com/lasting',1798233985984,4951833985984,NULL,0,0,NULL);
INSERT INTO "links" VALUES(0,'ended',4677217217151310740,4677217217151310740,NULL,'https://example.com/ended',1700000000000,1700000001000,NULL,0,0,NULL);
INSERT INTO "links" VALUES(0,'banned',9163931851134668913,3237457735855769539,NULL,'https://example.com/',1798233985988,NULL,'{"updated_at":"2026-12-25T21:26:26.025Z","options":{"banned":true}}',0,0,NULL);
INSERT INTO "links" VALUES(0,'plain',7279673800128454916,7279673800128454916,6173355772936354285,'https://example.com/plain',1798233986498,NULL,'{"position":2,"forward_query":true}',1,1,1798233986606);
INSERT INTO "links" VALUES(0,'deleted',2161835273447219299,8157204932009554694,6173355772936354285,'',1798233986506,NULL,'{"options":{"deleted":true}}',0,0,NULL);
INSERT INTO "links" VALUES(5943724505614359208,'full',8281937171910330084,8281937171910330084,6173355772936354285,'https://example.com/full',1798233986522,32472144000000,'{"position":4,"host":"go.acme.example","external_id":"order-7","title":"Größe","tags":["a","b"],"options":{"status":307,"starts_at":"2020-01-01T00:00:00Z","max_clicks":50,"password_hash":"$argon2id$v=19$m=19456,t=2,p=1$DA3HUdmGJuG7XNuKq4NisQ$epcLTHzxcA5UZKdoia8CTNY6HBuJBKqF1JXDl66KFkY","fallback_url":"https://example.com/over","variants":[{"url":"https://example.com/a","weight":2,"name":"A"}],"rules":[{"url":"https://example.com/ch","os":"ios","country":"CH","language":"de"}]}}',0,0,NULL);
CREATE TABLE records (
    collection TEXT NOT NULL,
    name       TEXT COLLATE BINARY NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);
INSERT INTO "records" VALUES('plans','team','{"name":"team","links":100,"domains":null}');
INSERT INTO "records" VALUES('blocks','blocked.example','{"host":"blocked.example","created_at":"2026-12-25T21:26:26.012Z"}');
INSERT INTO "records" VALUES('bans','0/banned','[{"short_url":"sho.example/banned","code":"banned","created_at":"2026-12-25T21:26:26.026Z"}]');
INSERT INTO "records" VALUES('workspace_names','acme','6173355772936354285');
INSERT INTO "records" VALUES('workspaces','6173355772936354285','{"id":6173355772936354285,"name":"acme","owner":"acme@example.com","plan":"team","suspended":false,"home":433353434030249270,"detours":{"root_url":null,"not_found_url":null},"created_at":"2026-12-25T21:26:26.041Z"}');
INSERT INTO "records" VALUES('keys:6173355772936354285','80e2812ccbcf','{"id":"80e2812ccbcf","sha256":"80e2812ccbcf3ee6dfecc18e97b60ca1d7197f73e8db25bb5d00188b54e93c47","scope":"write","label":null,"created_at":"2026-12-25T21:26:26.043Z"}');
INSERT INTO "records" VALUES('claims','6173355772936354285/go.acme.example','{"id":5943724505614359208,"workspace":6173355772936354285,"host":"go.acme.example","proof":"waypost-verify=002002856e9d9419a5a3a865c61a992a","detours":{"root_url":"https://example.com/home","not_found_url":null},"created_at":"2026-12-25T21:26:26.221Z"}');
INSERT INTO "records" VALUES('holders','go.acme.example','{"workspace":6173355772936354285,"domain":5943724505614359208}');
INSERT INTO "records" VALUES('links:6173355772936354285','fffffffffffffffd650698c0795fe104','{"domain":0,"code":"plain","id":7279673800128454916}');
INSERT INTO "records" VALUES('plain_links:6173355772936354285','0/a9744cc0b0a5327b304aa3a83960796c/1/0000000000000002','{"domain":0,"code":"plain","id":7279673800128454916}');
INSERT INTO "records" VALUES('unique:6173355772936354285','id/df8cf80227ec3237922df0ecd88385c5','{"link":{"domain":5943724505614359208,"code":"full","id":8281937171910330084},"at":"2026-12-25T21:26:26.581Z"}');
INSERT INTO "records" VALUES('links:6173355772936354285','fffffffffffffffb72ef59fa6fd186e4','{"domain":5943724505614359208,"code":"full","id":8281937171910330084}');
CREATE TABLE shared_codes (
    url_md5 TEXT PRIMARY KEY,
    code    TEXT NOT NULL
);
INSERT INTO "shared_codes" VALUES('d4e42f8ea86d9a78a4cd5b6a65957d80','2o4D');
CREATE TABLE waypost_format (version BIGINT PRIMARY KEY);
INSERT INTO "waypost_format" VALUES(1);
COMMIT;
