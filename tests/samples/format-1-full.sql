BEGIN TRANSACTION;
CREATE TABLE changes (
    number BIGINT PRIMARY KEY,
    change TEXT NOT NULL
);
INSERT INTO "changes" VALUES(1,'record workspaces 8435637285199887109');
INSERT INTO "changes" VALUES(2,'record claims 8435637285199887109/go.acme.example');
INSERT INTO "changes" VALUES(3,'record holders go.acme.example');
INSERT INTO "changes" VALUES(4,'record claims 8435637285199887109/shop.acme.example');
INSERT INTO "changes" VALUES(5,'record holders shop.acme.example');
INSERT INTO "changes" VALUES(6,'record claims 8435637285199887109/proxy.acme.example');
INSERT INTO "changes" VALUES(7,'record claims 8435637285199887109/proxy.acme.example');
INSERT INTO "changes" VALUES(8,'record holders proxy.acme.example');
INSERT INTO "changes" VALUES(9,'record claims 8435637285199887109/proxy.acme.example');
INSERT INTO "changes" VALUES(10,'record claims 8435637285199887109/unverified.acme.example');
INSERT INTO "changes" VALUES(11,'record claims 8435637285199887109/go.acme.example');
INSERT INTO "changes" VALUES(12,'record workspaces 8435637285199887109');
INSERT INTO "changes" VALUES(13,'link 7953902313897306516 sale');
INSERT INTO "changes" VALUES(14,'link 7953902313897306516 variants');
INSERT INTO "changes" VALUES(15,'link 7953902313897306516 rules');
INSERT INTO "changes" VALUES(16,'link 7953902313897306516 password');
INSERT INTO "changes" VALUES(17,'link 7953902313897306516 capped');
INSERT INTO "changes" VALUES(18,'link 7953902313897306516 used-up');
INSERT INTO "changes" VALUES(19,'link 7953902313897306516 disabled');
INSERT INTO "changes" VALUES(20,'link 7953902313897306516 not-yet');
INSERT INTO "changes" VALUES(21,'link 7953902313897306516 dated');
INSERT INTO "changes" VALUES(22,'link 7953902313897306516 expired');
INSERT INTO "changes" VALUES(23,'link 7953902313897306516 permanent');
INSERT INTO "changes" VALUES(24,'link 0 docs/café');
INSERT INTO "changes" VALUES(25,'link 0 deleted');
INSERT INTO "changes" VALUES(26,'link 7953902313897306516 banned');
INSERT INTO "changes" VALUES(27,'link 7953902313897306516 banned');
INSERT INTO "changes" VALUES(28,'link 7953902313897306516 blocked');
INSERT INTO "changes" VALUES(29,'record blocks blocked.example');
INSERT INTO "changes" VALUES(30,'link 0 spam');
INSERT INTO "changes" VALUES(31,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(32,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(33,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(34,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(35,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(36,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(37,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(38,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(39,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(40,'record map:5811830885000478417 head');
INSERT INTO "changes" VALUES(41,'record workspaces 3376496263816605259');
INSERT INTO "changes" VALUES(42,'record workspaces 3376496263816605259');
INSERT INTO "changes" VALUES(43,'record workspaces 1882292650421546479');
INSERT INTO "changes" VALUES(44,'record claims 1882292650421546479/go.purged.example');
INSERT INTO "changes" VALUES(45,'record holders go.purged.example');
INSERT INTO "changes" VALUES(46,'link 239840888683999409 sale');
INSERT INTO "changes" VALUES(47,'record map:239840888683999409 head');
INSERT INTO "changes" VALUES(48,'record map:239840888683999409 head');
INSERT INTO "changes" VALUES(49,'record workspaces 5399494339090276522');
INSERT INTO "changes" VALUES(50,'record claims 5399494339090276522/go.deleted.example');
INSERT INTO "changes" VALUES(51,'record holders go.deleted.example');
INSERT INTO "changes" VALUES(52,'link 6953511646546507016 sale');
INSERT INTO "changes" VALUES(53,'record map:6953511646546507016 head');
INSERT INTO "changes" VALUES(54,'record map:6953511646546507016 head');
INSERT INTO "changes" VALUES(55,'record workspaces 1882292650421546479');
INSERT INTO "changes" VALUES(56,'record holders go.purged.example');
INSERT INTO "changes" VALUES(57,'link 239840888683999409 sale');
INSERT INTO "changes" VALUES(58,'record map:239840888683999409 head');
INSERT INTO "changes" VALUES(59,'record claims 1882292650421546479/go.purged.example');
INSERT INTO "changes" VALUES(60,'link 0 purged-root');
INSERT INTO "changes" VALUES(61,'link 0 qzVP');
INSERT INTO "changes" VALUES(62,'link 6159844659307481614 home');
INSERT INTO "changes" VALUES(63,'record workspaces 1882292650421546479');
INSERT INTO "changes" VALUES(64,'record workspaces 5399494339090276522');
CREATE TABLE click_writers (
    writer     BIGINT PRIMARY KEY,
    last_batch BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
INSERT INTO "click_writers" VALUES(6188360680203161324,4,1740830410532);
CREATE TABLE collections (
    name TEXT   PRIMARY KEY,
    size BIGINT NOT NULL
);
INSERT INTO "collections" VALUES('plans',2);
INSERT INTO "collections" VALUES('workspace_names',4);
INSERT INTO "collections" VALUES('workspaces',4);
INSERT INTO "collections" VALUES('keys:8435637285199887109',2);
INSERT INTO "collections" VALUES('teams',3);
INSERT INTO "collections" VALUES('accounts',6);
INSERT INTO "collections" VALUES('account_emails',6);
INSERT INTO "collections" VALUES('memberships',5);
INSERT INTO "collections" VALUES('claims',5);
INSERT INTO "collections" VALUES('holders',4);
INSERT INTO "collections" VALUES('unique:8435637285199887109',2);
INSERT INTO "collections" VALUES('links:8435637285199887109',17);
INSERT INTO "collections" VALUES('plain_links:8435637285199887109',6);
INSERT INTO "collections" VALUES('stats:8435637285199887109',10);
INSERT INTO "collections" VALUES('top_links:8435637285199887109',6);
INSERT INTO "collections" VALUES('bans',2);
INSERT INTO "collections" VALUES('blocks',1);
INSERT INTO "collections" VALUES('reports',1);
INSERT INTO "collections" VALUES('map:5811830885000478417',2);
INSERT INTO "collections" VALUES('operators',1);
INSERT INTO "collections" VALUES('map_misses',2);
INSERT INTO "collections" VALUES('keys:3376496263816605259',1);
INSERT INTO "collections" VALUES('links:3376496263816605259',1);
INSERT INTO "collections" VALUES('plain_links:3376496263816605259',1);
INSERT INTO "collections" VALUES('keys:1882292650421546479',0);
INSERT INTO "collections" VALUES('unique:1882292650421546479',0);
INSERT INTO "collections" VALUES('links:1882292650421546479',0);
INSERT INTO "collections" VALUES('plain_links:1882292650421546479',0);
INSERT INTO "collections" VALUES('map:239840888683999409',0);
INSERT INTO "collections" VALUES('keys:5399494339090276522',2);
INSERT INTO "collections" VALUES('stats:1882292650421546479',0);
INSERT INTO "collections" VALUES('top_links:1882292650421546479',0);
INSERT INTO "collections" VALUES('unique:5399494339090276522',2);
INSERT INTO "collections" VALUES('links:5399494339090276522',4);
INSERT INTO "collections" VALUES('plain_links:5399494339090276522',4);
INSERT INTO "collections" VALUES('map:6953511646546507016',2);
INSERT INTO "collections" VALUES('stats:5399494339090276522',3);
INSERT INTO "collections" VALUES('top_links:5399494339090276522',2);
INSERT INTO "collections" VALUES('stats_merged',3);
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO "counters" VALUES('codes',28);
INSERT INTO "counters" VALUES('changes',64);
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
INSERT INTO "links" VALUES(7953902313897306516,'sale',8839574907208616329,8839574907208616329,8435637285199887109,'https://example.com/sale',1736510402316,NULL,'{"position":1,"host":"go.acme.example","external_id":"order-7","title":"Größe","tags":["print","é"],"forward_query":true}',6,3,1740830400565);
INSERT INTO "links" VALUES(7953902313897306516,'variants',4322007134369842368,4322007134369842368,8435637285199887109,'https://example.com/variants',1736510402357,NULL,'{"position":2,"host":"go.acme.example","forward_query":true,"options":{"variants":[{"url":"https://example.com/a","weight":2,"name":"A"},{"url":"https://example.com/b","weight":1,"name":null}]}}',3,0,1740830400587);
INSERT INTO "links" VALUES(7953902313897306516,'rules',7597228961365618771,7597228961365618771,8435637285199887109,'https://example.com/rules',1740830400596,NULL,'{"position":3,"host":"go.acme.example","forward_query":true,"options":{"rules":[{"url":"https://example.com/ios","os":"ios","country":null,"language":null},{"url":"https://example.com/swiss","os":null,"country":"CH","language":"de"},{"url":"https://example.com/french","os":null,"country":null,"language":"fr"}]}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'password',2806405258622953086,2806405258622953086,8435637285199887109,'https://example.com/password',1740830400664,NULL,'{"position":4,"host":"go.acme.example","forward_query":true,"options":{"password_hash":"$argon2id$v=19$m=19456,t=2,p=1$W6Avh0JO/l6DIcCg1fdTrg$Gc9IvneYgjMcAEj+sxt+eggxs+ZzJICTA30bJT4xysg"}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'capped',2992886235207620970,2992886235207620970,8435637285199887109,'https://example.com/capped',1740830400851,NULL,'{"position":5,"host":"go.acme.example","forward_query":true,"options":{"max_clicks":1000}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'used-up',497583392335516379,497583392335516379,8435637285199887109,'https://example.com/used-up',1740830400888,NULL,'{"position":6,"host":"go.acme.example","forward_query":true,"options":{"max_clicks":1}}',1,0,1740830400935);
INSERT INTO "links" VALUES(7953902313897306516,'disabled',3653866884053324248,3653866884053324248,8435637285199887109,'https://example.com/disabled',1740830400949,NULL,'{"position":7,"host":"go.acme.example","forward_query":true,"options":{"disabled":true,"fallback_url":"https://example.com/fallback"}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'not-yet',5681967989112298177,5681967989112298177,8435637285199887109,'https://example.com/not-yet',1740830400983,NULL,'{"position":8,"host":"go.acme.example","forward_query":true,"options":{"starts_at":"2999-01-01T00:00:00Z"}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'dated',7531613604789520723,7531613604789520723,8435637285199887109,'https://example.com/dated',1740830401019,32472144000000,'{"position":9,"host":"go.acme.example","forward_query":true,"options":{"starts_at":"2020-01-01T00:00:00Z"}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'expired',1525597958612672959,1525597958612672959,8435637285199887109,'https://example.com/expired',1740830401065,1740830402066,'{"position":10,"host":"go.acme.example","forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'permanent',5990078334335579976,5990078334335579976,8435637285199887109,'https://example.com/permanent',1740830401115,NULL,'{"position":11,"host":"go.acme.example","options":{"status":308}}',0,0,NULL);
INSERT INTO "links" VALUES(1526667932605264518,'home',1558616422662896740,1558616422662896740,8435637285199887109,'https://example.com/home',1740830401151,NULL,'{"position":12,"forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'eaUd',6745176335045145632,6745176335045145632,8435637285199887109,'https://example.com/reused',1740830401195,NULL,'{"position":13,"forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'BjWTt9RcySoo',1583226543018505983,1583226543018505983,8435637285199887109,'https://example.com/generated',1740830401247,NULL,'{"position":14,"forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'docs/café',8031968348376366160,8735895324307910549,8435637285199887109,'https://example.com/edited',1740830401289,NULL,'{"position":15,"updated_at":"2025-03-01T12:00:01.319Z","forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'deleted',1181357906635786018,200273873304468854,8435637285199887109,'',1740830401347,NULL,'{"options":{"deleted":true}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'banned',1923364411341405279,5717383418592866549,8435637285199887109,'https://example.com/banned',1740830401433,NULL,'{"position":17,"host":"go.acme.example","updated_at":"2025-03-01T12:00:01.55Z","forward_query":true,"options":{"banned":true}}',0,0,NULL);
INSERT INTO "links" VALUES(7953902313897306516,'blocked',3721482114277026358,3721482114277026358,8435637285199887109,'https://www.blocked.example/',1740830401575,NULL,'{"position":18,"host":"go.acme.example","forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'kNQG',1949279927761032504,1949279927761032504,NULL,'https://example.com/anonymous',1740830401651,NULL,NULL,2,0,NULL);
INSERT INTO "links" VALUES(0,'named',7818750873498079977,7818750873498079977,NULL,'https://example.com/named',1740830401689,NULL,NULL,0,0,NULL);
INSERT INTO "links" VALUES(0,'ended',2987565360937362138,2987565360937362138,NULL,'https://example.com/ended',1740830401701,1740830402701,NULL,0,0,NULL);
INSERT INTO "links" VALUES(0,'spam',3941028803293502802,8738626085965900654,NULL,'https://example.com/spam',1740830401711,NULL,'{"updated_at":"2025-03-01T12:00:01.8Z","options":{"banned":true}}',0,0,NULL);
INSERT INTO "links" VALUES(0,'suspended-root',5958884387137358148,5958884387137358148,3376496263816605259,'https://example.com/suspended-root',1740830404679,NULL,'{"position":20,"forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'purged-root',3712225460451604021,7065032983402154223,1882292650421546479,'',1740830406180,NULL,'{"options":{"deleted":true}}',1,0,1740830407330);
INSERT INTO "links" VALUES(6159844659307481614,'home',2489682749060269668,4242032722955170499,1882292650421546479,'',1740830406239,NULL,'{"options":{"deleted":true}}',0,0,NULL);
INSERT INTO "links" VALUES(0,'qzVP',9105894705938932285,5390719777009552181,1882292650421546479,'',1740830406251,NULL,'{"options":{"deleted":true}}',0,0,NULL);
INSERT INTO "links" VALUES(0,'deleted-root',8348095907563091853,8348095907563091853,5399494339090276522,'https://example.com/deleted-root',1740830408763,NULL,'{"position":25,"external_id":"order-1","forward_query":true}',1,0,1740830409884);
INSERT INTO "links" VALUES(6953511646546507016,'sale',1640303980344929649,1640303980344929649,5399494339090276522,'https://example.com/sale',1740830408779,NULL,'{"position":26,"host":"go.deleted.example","forward_query":true}',1,0,1740830409877);
INSERT INTO "links" VALUES(6056909024968734569,'home',6066839421041912088,6066839421041912088,5399494339090276522,'https://example.com/home',1740830408792,NULL,'{"position":27,"forward_query":true}',0,0,NULL);
INSERT INTO "links" VALUES(0,'uYdu',6448920206712480867,6448920206712480867,5399494339090276522,'https://example.com/generated',1740830408801,NULL,'{"position":28,"forward_query":true}',0,0,NULL);
CREATE TABLE records (
    collection TEXT NOT NULL,
    name       TEXT COLLATE BINARY NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);
INSERT INTO "records" VALUES('plans','team','{"name":"team","links":100,"domains":5,"members":10,"map_entries":1000,"origins":true}');
INSERT INTO "records" VALUES('plans','default','{"name":"default","links":10,"domains":null,"members":null,"map_entries":null,"origins":false}');
INSERT INTO "records" VALUES('workspace_names','acme','8435637285199887109');
INSERT INTO "records" VALUES('workspaces','8435637285199887109','{"id":8435637285199887109,"name":"acme","owner":"owner@example.com","plan":"team","suspended":false,"stage":"open","home":1526667932605264518,"detours":{"root_url":"https://example.com/acme","not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-01-10T12:00:00.663Z"}');
INSERT INTO "records" VALUES('keys:8435637285199887109','2e0e5db1f1e0','{"id":"2e0e5db1f1e0","sha256":"2e0e5db1f1e0e3485cc54b111452aebd3cbc18b8a17a428f8d3d9f5bf864c794","scope":"write","label":null,"created_at":"2025-01-10T12:00:00.667Z"}');
INSERT INTO "records" VALUES('teams','8435637285199887109','{"members":[{"account":5855634797898549819,"role":"owner","joined_at":"2025-01-10T12:00:01.395Z"},{"account":3528002087619947199,"role":"viewer","joined_at":"2025-03-01T12:00:03.345Z"}],"invitations":[{"pass":{"sha256":"1d3f06d37a96df92d3c3afeaae43807ad89e0c0030cb5356e4f90b877e034cec","expires_at":"2025-03-08T12:00:03.794Z"},"email":"invited@example.com","role":"admin","by":null}]}');
INSERT INTO "records" VALUES('accounts','5855634797898549819','{"id":5855634797898549819,"email":"owner@example.com","password_hash":"$argon2id$v=19$m=19456,t=2,p=1$Hwhf58ItoSTiUgntaBE2Ng$XJ55Uhp8H7t2TrGjyn1rNrC9czEYvdT+zTmmo8AqDb8","sessions":[{"sha256":"a6c289c3ea2144972fe7cf29db4526deb628ef73a36ea86d50e814181271006c","expires_at":"2025-03-31T12:00:03.538Z"}],"resets":[],"time_zone":"Europe/Zurich","last_workspace":"acme","created_at":"2025-01-10T12:00:01.367Z"}');
INSERT INTO "records" VALUES('account_emails','owner@example.com','5855634797898549819');
INSERT INTO "records" VALUES('memberships','5855634797898549819/8435637285199887109','8435637285199887109');
INSERT INTO "records" VALUES('claims','8435637285199887109/go.acme.example','{"id":7953902313897306516,"workspace":8435637285199887109,"host":"go.acme.example","proof":"waypost-verify=652556a0f9bc0d640dd5f00364315416","detours":{"root_url":"https://example.com/home","not_found_url":"https://example.com/not-found","origin":null,"preserve_host":false},"created_at":"2025-01-10T12:00:01.459Z"}');
INSERT INTO "records" VALUES('holders','go.acme.example','{"workspace":8435637285199887109,"domain":7953902313897306516}');
INSERT INTO "records" VALUES('claims','8435637285199887109/shop.acme.example','{"id":5811830885000478417,"workspace":8435637285199887109,"host":"shop.acme.example","proof":"waypost-verify=cb0eff81f11376a844ede01dcc0cd98b","detours":{"root_url":null,"not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-01-10T12:00:01.518Z"}');
INSERT INTO "records" VALUES('holders','shop.acme.example','{"workspace":8435637285199887109,"domain":5811830885000478417}');
INSERT INTO "records" VALUES('claims','8435637285199887109/proxy.acme.example','{"id":8662152331590694422,"workspace":8435637285199887109,"host":"proxy.acme.example","proof":"waypost-verify=5e12d5e9261def2c7806fe75c738ba7f","detours":{"root_url":null,"not_found_url":null,"origin":{"address":{"https":false,"host":"127.0.0.1","port":9},"is_trusted":true},"preserve_host":true},"created_at":"2025-01-10T12:00:01.569Z"}');
INSERT INTO "records" VALUES('holders','proxy.acme.example','{"workspace":8435637285199887109,"domain":8662152331590694422}');
INSERT INTO "records" VALUES('claims','8435637285199887109/unverified.acme.example','{"id":2506933566170704567,"workspace":8435637285199887109,"host":"unverified.acme.example","proof":"waypost-verify=cb6671a4541e18ff8264842fbfd13bab","detours":{"root_url":null,"not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-01-10T12:00:02.243Z"}');
INSERT INTO "records" VALUES('unique:8435637285199887109','id/df8cf80227ec3237922df0ecd88385c5','{"link":{"domain":7953902313897306516,"code":"sale","id":8839574907208616329},"at":"2025-01-10T12:00:02.327Z"}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffffe7aac7a8b45a04989','{"domain":7953902313897306516,"code":"sale","id":8839574907208616329}');
INSERT INTO "records" VALUES('plain_links:8435637285199887109','7953902313897306516/fc79f50e389fb1b613567cd3fdf6ba4d/1/0000000000000001','{"domain":7953902313897306516,"code":"sale","id":8839574907208616329}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffffd3bfada96f8d184c0','{"domain":7953902313897306516,"code":"variants","id":4322007134369842368}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-01-10/all','{"clicks":3,"bots":1,"visitors":2,"lists":{"referrers":[["direct",2],["example.org",1]],"countries":[["CH",1],["DE",1],["unknown",1]],"devices":[["desktop",2],["mobile",1]],"browsers":[["Chrome",2],["Safari",1]],"systems":[["Windows",2],["iOS",1]],"sources":[["link",2],["qr",1]],"variants":[["A",1]]}}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-01-10/000000000001','{"clicks":2,"bots":1,"visitors":2,"lists":{"referrers":[["direct",1],["example.org",1]],"countries":[["CH",1],["DE",1]],"devices":[["desktop",1],["mobile",1]],"browsers":[["Chrome",1],["Safari",1]],"systems":[["Windows",1],["iOS",1]],"sources":[["link",1],["qr",1]]}}');
INSERT INTO "records" VALUES('top_links:8435637285199887109','2025-01-10','{"links":[[1,2],[2,1]],"marks":[[4420607193011740391,2]]}');
INSERT INTO "records" VALUES('top_links:8435637285199887109','2025-01','{"links":[[1,2],[2,1]],"marks":[[4420607193011740391,2]]}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-01-10/000000000002','{"clicks":1,"visitors":1,"lists":{"referrers":[["direct",1]],"countries":[["unknown",1]],"devices":[["desktop",1]],"browsers":[["Chrome",1]],"systems":[["Windows",1]],"sources":[["link",1]],"variants":[["A",1]]}}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-02-20/all','{"clicks":3,"bots":1,"visitors":2,"quarters":{"48":3},"lists":{"referrers":[["direct",2],["example.org",1]],"countries":[["CH",1],["DE",1],["unknown",1]],"devices":[["desktop",2],["mobile",1]],"browsers":[["Chrome",2],["Safari",1]],"systems":[["Windows",2],["iOS",1]],"sources":[["link",2],["qr",1]],"variants":[["A",1]]},"marks":[[402021343732265297,1]]}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-02-20/000000000001','{"clicks":2,"bots":1,"visitors":2,"quarters":{"48":2},"lists":{"referrers":[["direct",1],["example.org",1]],"countries":[["CH",1],["DE",1]],"devices":[["desktop",1],["mobile",1]],"browsers":[["Chrome",1],["Safari",1]],"systems":[["Windows",1],["iOS",1]],"sources":[["link",1],["qr",1]]},"marks":[[402021343732265297,1]]}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-02-20/000000000002','{"clicks":1,"visitors":1,"quarters":{"48":1},"lists":{"referrers":[["direct",1]],"countries":[["unknown",1]],"devices":[["desktop",1]],"browsers":[["Chrome",1]],"systems":[["Windows",1]],"sources":[["link",1]],"variants":[["A",1]]},"marks":[[402021343732265297,1]]}');
INSERT INTO "records" VALUES('top_links:8435637285199887109','2025-02-20','{"links":[[1,2],[2,1]],"marks":[[402021343732265297,1]]}');
INSERT INTO "records" VALUES('top_links:8435637285199887109','2025-02','{"links":[[1,2],[2,1]],"marks":[[402021343732265297,1]]}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffffc696ec77d0f81f053','{"domain":7953902313897306516,"code":"rules","id":7597228961365618771}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffffb26f25ab6b802667e','{"domain":7953902313897306516,"code":"password","id":2806405258622953086}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffffa2988de2c86b4d96a','{"domain":7953902313897306516,"code":"capped","id":2992886235207620970}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff906e7c575824ad2db','{"domain":7953902313897306516,"code":"used-up","id":497583392335516379}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff832b52492708fd1d8','{"domain":7953902313897306516,"code":"disabled","id":3653866884053324248}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff74eda67c8202ddac1','{"domain":7953902313897306516,"code":"not-yet","id":5681967989112298177}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff66885aaab5afa8953','{"domain":7953902313897306516,"code":"dated","id":7531613604789520723}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff5152c0342a92b61bf','{"domain":7953902313897306516,"code":"expired","id":1525597958612672959}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff4532108821ed5f748','{"domain":7953902313897306516,"code":"permanent","id":5990078334335579976}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff315a15160e5e97c64','{"domain":1526667932605264518,"code":"home","id":1558616422662896740}');
INSERT INTO "records" VALUES('plain_links:8435637285199887109','1526667932605264518/674381d0617fb1cd90911e888b4469fb/1/000000000000000c','{"domain":1526667932605264518,"code":"home","id":1558616422662896740}');
INSERT INTO "records" VALUES('unique:8435637285199887109','url/0/5ba64097a6680553b7bb907116883584/1/','{"link":{"domain":0,"code":"eaUd","id":6745176335045145632},"at":"2025-03-01T12:00:01.208Z"}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff25d9bae23a5bcb420','{"domain":0,"code":"eaUd","id":6745176335045145632}');
INSERT INTO "records" VALUES('plain_links:8435637285199887109','0/5ba64097a6680553b7bb907116883584/1/000000000000000d','{"domain":0,"code":"eaUd","id":6745176335045145632}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff115f8c0270f9676ff','{"domain":0,"code":"BjWTt9RcySoo","id":1583226543018505983}');
INSERT INTO "records" VALUES('plain_links:8435637285199887109','0/6ab04a8200408a2c7accf53961ddbde6/1/000000000000000e','{"domain":0,"code":"BjWTt9RcySoo","id":1583226543018505983}');
INSERT INTO "records" VALUES('links:8435637285199887109','fffffffffffffff06f7748a85c277c50','{"domain":0,"code":"docs/café","id":8031968348376366160}');
INSERT INTO "records" VALUES('plain_links:8435637285199887109','0/1b4e7dfeca4dfad695206c84a6a6a7d7/1/000000000000000f','{"domain":0,"code":"docs/café","id":8031968348376366160}');
INSERT INTO "records" VALUES('links:8435637285199887109','ffffffffffffffee1ab129bddfa1fc5f','{"domain":7953902313897306516,"code":"banned","id":1923364411341405279}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-03-01/all','{"clicks":4,"bots":1,"sketch":{"salt":5058198344429660349,"hashes":"DElaL4wzzoc="},"quarters":{"48":4},"lists":{"referrers":[["direct",3],["example.org",1]],"countries":[["unknown",2],["CH",1],["DE",1]],"devices":[["desktop",3],["mobile",1]],"browsers":[["Chrome",3],["Safari",1]],"systems":[["Windows",3],["iOS",1]],"sources":[["link",3],["qr",1]],"variants":[["A",1]]},"marks":[[422350229391894036,1]]}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-03-01/000000000001','{"clicks":2,"bots":1,"sketch":{"salt":11775653151862947246,"hashes":"MVRTH3ND3M0="},"quarters":{"48":2},"lists":{"referrers":[["direct",1],["example.org",1]],"countries":[["CH",1],["DE",1]],"devices":[["desktop",1],["mobile",1]],"browsers":[["Chrome",1],["Safari",1]],"systems":[["Windows",1],["iOS",1]],"sources":[["link",1],["qr",1]]},"marks":[[422350229391894036,1]]}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-03-01/000000000002','{"clicks":1,"sketch":{"salt":15262511233182976359,"hashes":"ubtkKQ=="},"quarters":{"48":1},"lists":{"referrers":[["direct",1]],"countries":[["unknown",1]],"devices":[["desktop",1]],"browsers":[["Chrome",1]],"systems":[["Windows",1]],"sources":[["link",1]],"variants":[["A",1]]},"marks":[[422350229391894036,1]]}');
INSERT INTO "records" VALUES('stats:8435637285199887109','2025-03-01/000000000006','{"clicks":1,"sketch":{"salt":5986478722243061344,"hashes":"vFBPvQ=="},"quarters":{"48":1},"lists":{"referrers":[["direct",1]],"countries":[["unknown",1]],"devices":[["desktop",1]],"browsers":[["Chrome",1]],"systems":[["Windows",1]],"sources":[["link",1]]},"marks":[[422350229391894036,1]]}');
INSERT INTO "records" VALUES('top_links:8435637285199887109','2025-03-01','{"links":[[1,2],[6,1],[2,1]],"marks":[[422350229391894036,1]]}');
INSERT INTO "records" VALUES('top_links:8435637285199887109','2025-03','{"links":[[1,2],[6,1],[2,1]],"marks":[[422350229391894036,1]]}');
INSERT INTO "records" VALUES('bans','go.acme.example/banned','[{"short_url":"https://go.acme.example/banned","code":"banned","created_at":"2025-03-01T12:00:01.557Z"}]');
INSERT INTO "records" VALUES('links:8435637285199887109','ffffffffffffffed33a55c440373aa36','{"domain":7953902313897306516,"code":"blocked","id":3721482114277026358}');
INSERT INTO "records" VALUES('plain_links:8435637285199887109','7953902313897306516/8312e9e813705eef5dd8008e1c9e35b6/1/0000000000000012','{"domain":7953902313897306516,"code":"blocked","id":3721482114277026358}');
INSERT INTO "records" VALUES('blocks','blocked.example','{"host":"blocked.example","created_at":"2025-03-01T12:00:01.632Z"}');
INSERT INTO "records" VALUES('bans','0/spam','[{"short_url":"/spam","code":"spam","created_at":"2025-03-01T12:00:01.803Z"}]');
INSERT INTO "records" VALUES('reports','0/named','{"link":{"domain":0,"code":"named","id":7818750873498079977},"count":2,"reasons":["Phishing","Asks for my card"],"last_at":"2025-03-01T12:00:01.83Z"}');
INSERT INTO "records" VALUES('map:5811830885000478417','head','{"pages":[["ecap",7476809645695431901]],"entities":1,"redirects":5,"wildcards":1,"held_until":null}');
INSERT INTO "records" VALUES('map:5811830885000478417','7476809645695431901','[["ecap",{"e":["/cap",null]}],["ehat",{"e":["/hat","/product/1?colour=blue"]}],["escarf",{"e":["/scarf",null]}],["p/cap",{"p":["cap",null]}],["p/hat",{"p":["hat","/product/1?colour=blue"]}],["p/old-hat",{"p":["hat",null]}],["p/scarf",{"p":["scarf",null]}],["r\u0001cat=7",{"r":{"from":"/?cat=7","to":"/hat","status":301}}],["r/about",{"r":{"from":"/about","to":"https://example.com/about","status":302}}],["r/blog\u0002",{"r":{"from":"/blog/*","to":"/news/:splat","status":301}}],["r/cap",{"r":{"from":"/cap","to":"/hat","status":301}}],["r/gone",{"r":{"from":"/gone","to":null,"status":410}}]]');
INSERT INTO "records" VALUES('keys:8435637285199887109','d494c68c4067','{"id":"d494c68c4067","sha256":"d494c68c4067aae54ec8f0e845668a07ea874b13702882ee538165d1f941f79a","scope":"read","label":"Reports","created_at":"2025-03-01T12:00:03.051Z"}');
INSERT INTO "records" VALUES('accounts','3528002087619947199','{"id":3528002087619947199,"email":"member@example.com","password_hash":"$argon2id$v=19$m=19456,t=2,p=1$Mk6ixDhj7qvMvU0y6Sq5Wg$myT8AwR0PdbpCHmjMOs2b8lRs+4MocVPLWPiOhQd5Vg","sessions":[{"sha256":"34275c4c250a823a663f134212d61d128036076f094676d51c5921a09fefc867","expires_at":"2025-03-31T12:00:03.333Z"}],"resets":[{"sha256":"8ce8472da31018f9ffcf43c28e7db9385fd811e13fee71ac688c720617f06052","expires_at":"2025-03-01T13:00:03.705Z"}],"time_zone":null,"last_workspace":null,"created_at":"2025-03-01T12:00:03.326Z"}');
INSERT INTO "records" VALUES('account_emails','member@example.com','3528002087619947199');
INSERT INTO "records" VALUES('memberships','3528002087619947199/8435637285199887109','8435637285199887109');
INSERT INTO "records" VALUES('operators','all','{"accounts":[8409880303332546075],"invitations":[[{"sha256":"fa8c8359a51e3710ae2febac335da879d5996bffab22da1d678614ef8c97db99","expires_at":"2025-03-08T12:00:03.876Z"},"second-operator@example.com"]]}');
INSERT INTO "records" VALUES('accounts','8409880303332546075','{"id":8409880303332546075,"email":"operator@example.com","password_hash":"$argon2id$v=19$m=19456,t=2,p=1$K1yeoG+asw+E3c52ahdpwA$m8wFSVzl9tJ1Rf3iSnQXIadPx9ChHT3tfs4R2I0BrGA","sessions":[{"sha256":"2e1bf0c1610c00af6350656b972fdc882fce16c1dd7e919142e6e5c26fdc7c52","expires_at":"2025-03-31T12:00:03.463Z"}],"resets":[],"time_zone":null,"last_workspace":null,"created_at":"2025-03-01T12:00:03.459Z"}');
INSERT INTO "records" VALUES('account_emails','operator@example.com','8409880303332546075');
INSERT INTO "records" VALUES('map_misses','5811830885000478417','[{"path":"/missing","count":2,"last_at":"2025-03-01T12:00:03.513Z"},{"path":"/lost","count":1,"last_at":"2025-03-01T12:00:03.513Z"}]');
INSERT INTO "records" VALUES('workspace_names','suspended','3376496263816605259');
INSERT INTO "records" VALUES('workspaces','3376496263816605259','{"id":3376496263816605259,"name":"suspended","owner":"suspended-owner@example.com","plan":null,"suspended":true,"stage":"open","home":2434788348851883437,"detours":{"root_url":null,"not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-03-01T12:00:03.934Z"}');
INSERT INTO "records" VALUES('keys:3376496263816605259','ec1cc0da581c','{"id":"ec1cc0da581c","sha256":"ec1cc0da581c28c5f3949edb3bfb77f800b99bce1020f8d963d7b2ccc9b0eb05","scope":"write","label":null,"created_at":"2025-03-01T12:00:03.942Z"}');
INSERT INTO "records" VALUES('teams','3376496263816605259','{"members":[{"account":5129005969622908956,"role":"owner","joined_at":"2025-03-01T12:00:04.666Z"}],"invitations":[]}');
INSERT INTO "records" VALUES('accounts','5129005969622908956','{"id":5129005969622908956,"email":"suspended-owner@example.com","password_hash":"$argon2id$v=19$m=19456,t=2,p=1$ofpTCq4i36OJtHWY/fvdnQ$dPSFNwkJ4Dj9djMbIODBtUdkPjlY8Q91PoW8Rw3KsWU","sessions":[{"sha256":"73855ac4162557660419774961bc1cbac44ac62b91a3de9c8a6f75a5f7b4c592","expires_at":"2025-03-31T12:00:04.649Z"}],"resets":[],"time_zone":null,"last_workspace":null,"created_at":"2025-03-01T12:00:04.638Z"}');
INSERT INTO "records" VALUES('account_emails','suspended-owner@example.com','5129005969622908956');
INSERT INTO "records" VALUES('memberships','5129005969622908956/3376496263816605259','3376496263816605259');
INSERT INTO "records" VALUES('links:3376496263816605259','ffffffffffffffeb52b235c750f18944','{"domain":0,"code":"suspended-root","id":5958884387137358148}');
INSERT INTO "records" VALUES('plain_links:3376496263816605259','0/b0020b3fe6bb1e5a1e30aac4bb5e0727/1/0000000000000014','{"domain":0,"code":"suspended-root","id":5958884387137358148}');
INSERT INTO "records" VALUES('workspace_names','purged','1882292650421546479');
INSERT INTO "records" VALUES('workspaces','1882292650421546479','{"id":1882292650421546479,"name":"purged","owner":null,"plan":null,"suspended":false,"stage":"purged","home":6159844659307481614,"detours":{"root_url":null,"not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-03-01T12:00:04.842Z"}');
INSERT INTO "records" VALUES('accounts','2866408246021895003','{"id":2866408246021895003,"email":"purged-owner@example.com","password_hash":"$argon2id$v=19$m=19456,t=2,p=1$ruAKAzL4j/KQEj/zeYqnPw$yuxMKdV4hI/tWeZGzw91latd5t0Fu/p692vMOAvmg9s","sessions":[{"sha256":"30fe92e9903a5913fdd6be91e5c3c215580cddaea5d86a4f31c65bd7170e622b","expires_at":"2025-03-31T12:00:05.426Z"}],"resets":[],"time_zone":null,"last_workspace":"purged","created_at":"2025-03-01T12:00:05.406Z"}');
INSERT INTO "records" VALUES('account_emails','purged-owner@example.com','2866408246021895003');
INSERT INTO "records" VALUES('workspace_names','deleted','5399494339090276522');
INSERT INTO "records" VALUES('workspaces','5399494339090276522','{"id":5399494339090276522,"name":"deleted","owner":"deleted-owner@example.com","plan":null,"suspended":false,"stage":"deleted","home":6056909024968734569,"detours":{"root_url":null,"not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-03-01T12:00:07.374Z"}');
INSERT INTO "records" VALUES('keys:5399494339090276522','fda96b89820f','{"id":"fda96b89820f","sha256":"fda96b89820f2784642a9e02265fbea4ce5915fab38dc0856ffd6a3d821021b3","scope":"write","label":null,"created_at":"2025-03-01T12:00:07.379Z"}');
INSERT INTO "records" VALUES('teams','5399494339090276522','{"members":[{"account":5017242195924420055,"role":"owner","joined_at":"2025-03-01T12:00:07.995Z"},{"account":3528002087619947199,"role":"member","joined_at":"2025-03-01T12:00:09.267Z"}],"invitations":[{"pass":{"sha256":"528b745d3cf3a385f7f9cd031f737b905ccb6f7e9767396b2d02f48638216f4a","expires_at":"2025-03-08T12:00:09.115Z"},"email":"invited@example.com","role":"member","by":null}]}');
INSERT INTO "records" VALUES('accounts','5017242195924420055','{"id":5017242195924420055,"email":"deleted-owner@example.com","password_hash":"$argon2id$v=19$m=19456,t=2,p=1$PVfA3Lq+XDb79Y9q05s9bg$FMCenfkDOHT+qP+aHT4hu+MlDSu6MPhrx0mT76u8ZvI","sessions":[{"sha256":"846924da91d67f302f147f524b397b9eaa313d72ef56ded78cac3f60a0e94332","expires_at":"2025-03-31T12:00:07.971Z"}],"resets":[],"time_zone":null,"last_workspace":"deleted","created_at":"2025-03-01T12:00:07.953Z"}');
INSERT INTO "records" VALUES('account_emails','deleted-owner@example.com','5017242195924420055');
INSERT INTO "records" VALUES('memberships','5017242195924420055/5399494339090276522','5399494339090276522');
INSERT INTO "records" VALUES('claims','5399494339090276522/go.deleted.example','{"id":6953511646546507016,"workspace":5399494339090276522,"host":"go.deleted.example","proof":"waypost-verify=8d7d2748f1740bdbbe59915f22de7c67","detours":{"root_url":null,"not_found_url":null,"origin":null,"preserve_host":false},"created_at":"2025-03-01T12:00:08.113Z"}');
INSERT INTO "records" VALUES('holders','go.deleted.example','{"workspace":5399494339090276522,"domain":6953511646546507016}');
INSERT INTO "records" VALUES('unique:5399494339090276522','id/0bafe22156d2698c143b86040446d366','{"link":{"domain":0,"code":"deleted-root","id":8348095907563091853},"at":"2025-03-01T12:00:08.764Z"}');
INSERT INTO "records" VALUES('links:5399494339090276522','ffffffffffffffe673da64ff7130b78d','{"domain":0,"code":"deleted-root","id":8348095907563091853}');
INSERT INTO "records" VALUES('plain_links:5399494339090276522','0/7a9769b4da185967498286716fa23958/1/0000000000000019','{"domain":0,"code":"deleted-root","id":8348095907563091853}');
INSERT INTO "records" VALUES('links:5399494339090276522','ffffffffffffffe516c387c7881e6d71','{"domain":6953511646546507016,"code":"sale","id":1640303980344929649}');
INSERT INTO "records" VALUES('plain_links:5399494339090276522','6953511646546507016/fc79f50e389fb1b613567cd3fdf6ba4d/1/000000000000001a','{"domain":6953511646546507016,"code":"sale","id":1640303980344929649}');
INSERT INTO "records" VALUES('links:5399494339090276522','ffffffffffffffe45431be4f588a2918','{"domain":6056909024968734569,"code":"home","id":6066839421041912088}');
INSERT INTO "records" VALUES('plain_links:5399494339090276522','6056909024968734569/674381d0617fb1cd90911e888b4469fb/1/000000000000001b','{"domain":6056909024968734569,"code":"home","id":6066839421041912088}');
INSERT INTO "records" VALUES('unique:5399494339090276522','url/0/6ab04a8200408a2c7accf53961ddbde6/1/','{"link":{"domain":0,"code":"uYdu","id":6448920206712480867},"at":"2025-03-01T12:00:08.803Z"}');
INSERT INTO "records" VALUES('links:5399494339090276522','ffffffffffffffe3597f2ac299efa463','{"domain":0,"code":"uYdu","id":6448920206712480867}');
INSERT INTO "records" VALUES('plain_links:5399494339090276522','0/6ab04a8200408a2c7accf53961ddbde6/1/000000000000001c','{"domain":0,"code":"uYdu","id":6448920206712480867}');
INSERT INTO "records" VALUES('map:6953511646546507016','head','{"pages":[["ehat",7476809671721371327]],"entities":1,"redirects":1,"wildcards":0,"held_until":null}');
INSERT INTO "records" VALUES('map:6953511646546507016','7476809671721371327','[["ehat",{"e":["/hat","/product/1"]}],["p/hat",{"p":["hat","/product/1"]}],["r/old",{"r":{"from":"/old","to":"/hat","status":301}}]]');
INSERT INTO "records" VALUES('keys:5399494339090276522','3972f121dfdb','{"id":"3972f121dfdb","sha256":"3972f121dfdb1b08ea6abb76c9619c615d000e89ca4420d765df8e069acdc3dc","scope":"read","label":null,"created_at":"2025-03-01T12:00:09.032Z"}');
INSERT INTO "records" VALUES('memberships','3528002087619947199/5399494339090276522','5399494339090276522');
INSERT INTO "records" VALUES('stats:5399494339090276522','2025-03-01/all','{"clicks":2,"sketch":{"salt":8836890774209943381,"hashes":"x+nNtw=="},"quarters":{"48":2},"lists":{"referrers":[["direct",2]],"countries":[["unknown",2]],"devices":[["desktop",2]],"browsers":[["Chrome",2]],"systems":[["Windows",2]],"sources":[["link",2]]},"marks":[[422350229391894036,3]]}');
INSERT INTO "records" VALUES('stats:5399494339090276522','2025-03-01/000000000025','{"clicks":1,"sketch":{"salt":9392528590702329901,"hashes":"/xp3Wg=="},"quarters":{"48":1},"lists":{"referrers":[["direct",1]],"countries":[["unknown",1]],"devices":[["desktop",1]],"browsers":[["Chrome",1]],"systems":[["Windows",1]],"sources":[["link",1]]},"marks":[[422350229391894036,3]]}');
INSERT INTO "records" VALUES('stats:5399494339090276522','2025-03-01/000000000026','{"clicks":1,"sketch":{"salt":13338818582722304907,"hashes":"ZXvrHQ=="},"quarters":{"48":1},"lists":{"referrers":[["direct",1]],"countries":[["unknown",1]],"devices":[["desktop",1]],"browsers":[["Chrome",1]],"systems":[["Windows",1]],"sources":[["link",1]]},"marks":[[422350229391894036,3]]}');
INSERT INTO "records" VALUES('top_links:5399494339090276522','2025-03','{"links":[[26,1],[25,1]],"marks":[[422350229391894036,3]]}');
INSERT INTO "records" VALUES('top_links:5399494339090276522','2025-03-01','{"links":[[26,1],[25,1]],"marks":[[422350229391894036,3]]}');
INSERT INTO "records" VALUES('map_misses','6953511646546507016','[{"path":"/missing","count":1,"last_at":"2025-03-01T12:00:12.532Z"}]');
INSERT INTO "records" VALUES('stats_merged','3376496263816605259','{"sketches":"2025-02-28","quarters":"2025-01-24"}');
INSERT INTO "records" VALUES('stats_merged','5399494339090276522','{"sketches":"2025-02-28","quarters":"2025-01-24"}');
INSERT INTO "records" VALUES('stats_merged','8435637285199887109','{"sketches":"2025-02-28","quarters":"2025-01-24"}');
CREATE TABLE shared_codes (
    url_md5 TEXT PRIMARY KEY,
    code    TEXT NOT NULL
);
INSERT INTO "shared_codes" VALUES('d0582c723c0a3aa70403731640022a6a','kNQG');
CREATE TABLE waypost_format (version BIGINT PRIMARY KEY);
INSERT INTO "waypost_format" VALUES(1);
COMMIT;
