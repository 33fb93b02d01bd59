BEGIN TRANSACTION;
CREATE TABLE changes (
    number BIGINT PRIMARY KEY,
    change TEXT NOT NULL
);
INSERT INTO "changes" VALUES(1,'record blocks blocked.example');
INSERT INTO "changes" VALUES(2,'link 0 banned');
INSERT INTO "changes" VALUES(3,'record workspaces 2330647075084914077');
INSERT INTO "changes" VALUES(4,'record claims 2330647075084914077/go.acme.example');
INSERT INTO "changes" VALUES(5,'record holders go.acme.example');
INSERT INTO "changes" VALUES(6,'record claims 2330647075084914077/go.acme.example');
INSERT INTO "changes" VALUES(7,'link 0 deleted');
CREATE TABLE click_writers (
    writer     BIGINT PRIMARY KEY,
    last_batch BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
INSERT INTO "click_writers" VALUES(436286000700342599,1,1798232356406);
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
INSERT INTO "links" VALUES(0,'2tyD',2511819476822515878,2511819476822515878,NULL,'https://example.com/shared',1798232355443,NULL,NULL,2,0,NULL);
INSERT INTO "links" VALUES(0,'docs/café',653946824237176404,653946824237176404,NULL,'https://example.com/größe',1798232355448,NULL,NULL,1,0,NULL);
INSERT INTO "links" VALUES(0,'lasting',4457652632378456147,4457652632378456147,NULL,'https://example.com/lasting',1798232355451,4951832355451,NULL,0,0,NULL);
INSERT INTO "links" VALUES(0,'ended',7883291023245020055,7883291023245020055,NULL,'https://example.com/ended',1700000000000,1700000001000,NULL,0,0,NULL);
INSERT INTO "links" VALUES(0,'banned',8171162757976567968,8510745946706820973,NULL,'https://example.com/',1798232355456,NULL,'{"updated_at":"2026-12-25T20:59:15.505Z","options":{"banned":true}}',0,0,NULL);
INSERT INTO "links" VALUES(0,'plain',640619905062262620,640619905062262620,2330647075084914077,'https://example.com/plain',1798232355924,NULL,'{"position":2,"forward_query":true}',1,1,1798232356008);
INSERT INTO "links" VALUES(0,'deleted',7593776345067611072,8384118845302967873,2330647075084914077,'',1798232355929,NULL,'{"options":{"deleted":true}}',0,0,NULL);
INSERT INTO "links" VALUES(1304956450159449611,'full',8360711600811989840,8360711600811989840,2330647075084914077,'https://example.com/full',1798232355939,32472144000000,'{"position":4,"host":"go.acme.example","external_id":"order-7","title":"Größe","tags":["a","b"],"options":{"status":307,"starts_at":"2020-01-01T00:00:00Z","max_clicks":50,"password_hash":"$argon2id$v=19$m=19456,t=2,p=1$G1XhoH4bvAbuTBu17RmvcA$Wml5lEcsx5gtHP+S2HLKTNJRm2+H5/wWQBsfy3O/TZg","fallback_url":"https://example.com/over","variants":[{"url":"https://example.com/a","weight":2,"name":"A"}],"rules":[{"url":"https://example.com/ch","os":"ios","country":"CH","language":"de"}]}}',0,0,NULL);
CREATE TABLE records (
    collection TEXT NOT NULL,
    name       TEXT COLLATE BINARY NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);
INSERT INTO "records" VALUES('plans','team','{"name":"team","links":100,"domains":null}');
INSERT INTO "records" VALUES('blocks','blocked.example','{"host":"blocked.example","created_at":"2026-12-25T20:59:15.487Z"}');
INSERT INTO "records" VALUES('workspace_names','acme','2330647075084914077');
INSERT INTO "records" VALUES('workspaces','2330647075084914077','{"id":2330647075084914077,"name":"acme","owner":"acme@example.com","plan":"team","suspended":false,"detours":{"root_url":null,"not_found_url":null},"created_at":"2026-12-25T20:59:15.525Z"}');
INSERT INTO "records" VALUES('keys:2330647075084914077','dc891fcb73c8','{"id":"dc891fcb73c8","sha256":"dc891fcb73c84b44a1e192ff5518465a89e0dfa9c7b4ac4d4aecbdc760811c7a","scope":"write","label":null,"created_at":"2026-12-25T20:59:15.527Z"}');
INSERT INTO "records" VALUES('claims','2330647075084914077/go.acme.example','{"id":1304956450159449611,"workspace":2330647075084914077,"host":"go.acme.example","proof":"waypost-verify=97659f40f38782c7c1a041c1c97f760b","detours":{"root_url":"https://example.com/home","not_found_url":null},"created_at":"2026-12-25T20:59:15.703Z"}');
INSERT INTO "records" VALUES('holders','go.acme.example','{"workspace":2330647075084914077,"domain":1304956450159449611}');
INSERT INTO "records" VALUES('links:2330647075084914077','fffffffffffffffd08e3f068d547d75c','{"domain":0,"code":"plain","id":640619905062262620}');
INSERT INTO "records" VALUES('plain_links:2330647075084914077','0/a9744cc0b0a5327b304aa3a83960796c/1/0000000000000002','{"domain":0,"code":"plain","id":640619905062262620}');
INSERT INTO "records" VALUES('unique:2330647075084914077','id/df8cf80227ec3237922df0ecd88385c5','{"link":{"domain":1304956450159449611,"code":"full","id":8360711600811989840},"at":"2026-12-25T20:59:15.985Z"}');
INSERT INTO "records" VALUES('links:2330647075084914077','fffffffffffffffb740736e76be2db50','{"domain":1304956450159449611,"code":"full","id":8360711600811989840}');
CREATE TABLE shared_codes (
    url_md5 TEXT PRIMARY KEY,
    code    TEXT NOT NULL
);
INSERT INTO "shared_codes" VALUES('d4e42f8ea86d9a78a4cd5b6a65957d80','2tyD');
CREATE TABLE waypost_format (version BIGINT PRIMARY KEY);
INSERT INTO "waypost_format" VALUES(1);
COMMIT;
