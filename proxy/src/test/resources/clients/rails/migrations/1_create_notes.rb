class CreateNotes < ActiveRecord::Migration[6.1]
  def change
    create_table :notes do |t|
      t.bigint :user_id, null: false
      t.string :title, limit: 50, null: false
      t.binary :payload
      t.decimal :amount, precision: 10, scale: 2
      t.integer :lock_version, null: false, default: 0
      t.timestamps
      t.index %i[user_id title], unique: true
    end
    create_table :remarks do |t|
      t.bigint :user_id, null: false
      t.references :note, null: false, foreign_key: { on_delete: :cascade }
      t.text :body
    end
  end
end
