package org.pgtandem.testing;

/** A workload in which every transaction touches several tables, and leaves the books balanced. */
public final class Bank {
    public static final String SCHEMA = """
            CREATE TABLE branch (id int PRIMARY KEY, total bigint NOT NULL);
            CREATE TABLE account (id int PRIMARY KEY, branch int REFERENCES branch, balance bigint NOT NULL, code text UNIQUE, note text);
            CREATE INDEX ON account (balance);
            CREATE TABLE journal (id serial, account int, amount int);
            INSERT INTO branch VALUES (1, 0);
            INSERT INTO account SELECT i, 1, 0, 'c' || i, repeat('n', 60) FROM generate_series(1, 6000) i;
            CREATE PROCEDURE pay(who int, amount int) LANGUAGE sql AS $$
                UPDATE branch SET total = total + amount;
                UPDATE account SET balance = balance + amount, code = md5(random()::text) WHERE id = who;
                INSERT INTO journal (account, amount) VALUES (who, amount) $$;
            """;

    public static final String BALANCED =
            "SELECT (SELECT sum(balance) FROM account) = total AND (SELECT coalesce(sum(amount), 0) FROM journal) = total FROM branch";

    private Bank() {}

    public static RepeatingStatement traffic(Db source) {
        return new RepeatingStatement(
                source, "CALL pay(1 + floor(random() * 6000)::int, 1 + floor(random() * 99)::int)");
    }
}
