package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.util.List;
import org.pgtandem.cli.terminal.Units;

final class MigrationScene implements Scene {
    private static final List<String> STATEMENTS = List.of(
            "ALTER TABLE customers ADD joined_at timestamptz NOT NULL DEFAULT now()",
            "ALTER TABLE products ADD barcode uuid UNIQUE DEFAULT gen_random_uuid()",
            "CREATE TABLE coupons (id serial PRIMARY KEY, code text); INSERT INTO coupons (code) VALUES ('WINTER')",
            "CREATE INDEX CONCURRENTLY customers_by_name ON customers (name)");

    @Override
    public String title() {
        return "The shop runs a migration";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        long ordersBefore = stage.target().countOrders();
        for (String statement : STATEMENTS) {
            stage.print("  " + statement);
            stage.source().execute(statement);
        }
        stage.print(
                "The target has all of it after " + stage.catchUp() + ", with the source's own times and barcodes.");
        stage.print("Meanwhile " + Units.count(stage.target().countOrders() - ordersBefore, "new order") + " arrived.");
    }
}
