package org.pgtandem.cli.demo;

import java.sql.SQLException;
import org.pgtandem.cli.terminal.Units;

final class OpeningScene implements Scene {
    @Override
    public String title() {
        return "A busy shop, and an empty database";
    }

    @Override
    public void play(Stage stage) throws SQLException {
        stage.source().execute(Shop.script("shop.sql"));
        stage.print("source: " + stage.source().uri());
        stage.print("target: " + stage.target().uri());
        stage.print("status page, while the demo lasts: " + stage.pageUrl());
        stage.print("The source has " + Units.count(stage.source().countOrders(), "order")
                + " in a partitioned table, foreign keys, a view,");
        stage.print("a sequence, and a table without a key.");
        stage.load().start();
        stage.print("Customers now browse, order and cancel, and continue until the last scene.");
    }
}
