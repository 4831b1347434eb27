CREATE TYPE order_state AS ENUM ('placed', 'shipped');
CREATE SEQUENCE order_numbers;

CREATE TABLE customers (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name      text NOT NULL,
    email     text NOT NULL UNIQUE,
    last_seen timestamptz
);

CREATE TABLE products (
    id      int PRIMARY KEY,
    name    text NOT NULL,
    price   numeric(8, 2) NOT NULL CHECK (price > 0),
    sold    int NOT NULL DEFAULT 0,
    details jsonb NOT NULL
);

CREATE TABLE orders (
    id          bigint PRIMARY KEY DEFAULT nextval('order_numbers'),
    customer_id bigint NOT NULL,
    state       order_state NOT NULL DEFAULT 'placed',
    placed_at   timestamptz NOT NULL DEFAULT now()
) PARTITION BY RANGE (id);
CREATE TABLE orders_archive PARTITION OF orders FOR VALUES FROM (MINVALUE) TO (60001);
CREATE TABLE orders_recent PARTITION OF orders FOR VALUES FROM (60001) TO (MAXVALUE);

CREATE TABLE order_lines (
    order_id   bigint,
    product_id int,
    quantity   int NOT NULL,
    PRIMARY KEY (order_id, product_id)
);

-- This table has no key, and some of its rows are duplicates.
CREATE TABLE page_views (
    path text NOT NULL,
    day  date NOT NULL DEFAULT current_date
);

CREATE VIEW revenue AS
SELECT products.name, sum(quantity * price) AS total
FROM order_lines JOIN products ON products.id = product_id
GROUP BY products.name;

INSERT INTO customers (name, email)
SELECT 'Customer ' || n, 'customer' || n || '@example.com' FROM generate_series(1, 20000) AS n;

INSERT INTO products (id, name, price, details)
SELECT n, (ARRAY['Saddle', 'Bell', 'Chain', 'Pannier', 'Lamp'])[1 + n % 5] || ' no. ' || n, 4.5 + n % 90,
       jsonb_build_object('grams', 50 + n)
FROM generate_series(1, 500) AS n;

INSERT INTO orders (customer_id, state, placed_at)
SELECT 1 + n * 7 % 20000, 'shipped', now() - (100000 - n) * interval '5 minutes' FROM generate_series(1, 100000) AS n;

INSERT INTO order_lines
SELECT id, 1 + (id + line * 131) % 500, line FROM orders, generate_series(1, 2) AS line;

INSERT INTO page_views
SELECT '/products/' || 1 + n % 500, current_date - n % 30 FROM generate_series(1, 50000) AS n;

-- The foreign keys are added after the rows, so that each is validated in one pass.
ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers;
ALTER TABLE order_lines ADD FOREIGN KEY (order_id) REFERENCES orders ON DELETE CASCADE;
ALTER TABLE order_lines ADD FOREIGN KEY (product_id) REFERENCES products;
CREATE INDEX ON orders (customer_id);
ANALYZE;

-- One customer's visit. Every visit takes its locks in the same order of tables, so none deadlocks.
CREATE PROCEDURE visit() LANGUAGE plpgsql AS $$
DECLARE
    customer  bigint := 1 + floor(random() * 20000);
    product   int := 1 + floor(random() * 500);
    whim      float := random();
    new_order bigint;
BEGIN
    UPDATE customers SET last_seen = now() WHERE id = customer;
    INSERT INTO page_views (path) VALUES ('/products/' || product);
    IF whim < 0.6 THEN
        INSERT INTO orders (customer_id) VALUES (customer) RETURNING id INTO new_order;
        INSERT INTO order_lines VALUES (new_order, product, 1);
        UPDATE products SET sold = sold + 1 WHERE id = product;
    ELSIF whim < 0.8 THEN
        UPDATE orders SET state = 'shipped' WHERE customer_id = customer AND state = 'placed';
    ELSIF whim < 0.9 THEN
        DELETE FROM orders WHERE id = (SELECT max(id) FROM orders WHERE customer_id = customer);
    END IF;
END
$$;
