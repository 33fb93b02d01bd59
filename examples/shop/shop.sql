CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT, url_key TEXT);
CREATE TABLE brands (id INTEGER PRIMARY KEY, name TEXT, url_key TEXT);
CREATE TABLE pages (id INTEGER PRIMARY KEY, name TEXT, url_key TEXT, text TEXT);
CREATE TABLE products (
    id INTEGER PRIMARY KEY, name TEXT, url_key TEXT, sku TEXT, category INTEGER, brand INTEGER, active INTEGER
);

INSERT INTO categories VALUES (1, 'Widgets', 'widgets'), (2, 'Mützen', 'mützen');
INSERT INTO brands VALUES (1, 'Acme', 'acme'), (2, 'North Wool', 'north-wool');
INSERT INTO pages VALUES
    (1, 'About us', 'about-us', 'We have sold widgets since Tuesday.'),
    (2, 'Shipping', 'help/shipping', 'Orders leave within a day.');
INSERT INTO products VALUES
    (42, 'Blue widget', 'blue-widget', 'SKU12345', 1, 1, 1),
    (43, 'Red widget', 'red-widget', 'SKU12346', 1, 1, 1),
    (44, 'Grüne Mütze', 'grüne-mütze', 'SKU20001', 2, 2, 1),
    (45, 'Beige widget', 'beige-widget', 'SKU12347', 1, 1, 0);
