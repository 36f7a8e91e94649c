//! A store meets the starter bundles of one release after another.

use voicegate::bundle::BundleVersion;
use voicegate::store::Store;

use crate::support::deployment::Deployment;
use crate::support::{STARTER, small_bundles};

async fn active(store: &Store) -> BundleVersion {
    store.activations(1).await.unwrap().remove(0).version
}

#[tokio::test]
async fn an_earlier_starter_is_replaced_once_and_a_rollback_to_it_stands() {
    let (deployment, [old, new]) = (Deployment::new().await, small_bundles());
    let (stores, earlier) = ([deployment.store().await, deployment.store().await], [old.version().0.as_str()]);
    stores[0].offer_starter(&old, &[]).await.unwrap();

    let [first, second] = stores.each_ref().map(|store| store.offer_starter(&new, &earlier));
    tokio::try_join!(first, second).unwrap();
    assert_eq!(active(&stores[0]).await, *new.version());
    let upgrade = format!("audit WHERE action = 'upgrade_starter' AND detail = '{} to {}'", earlier[0], new.version());
    assert_eq!(deployment.count(&upgrade).await, 1);

    stores[0].roll_back(new.version()).await.unwrap();
    stores[0].delete_bundle(new.version()).await.unwrap();
    stores[1].offer_starter(&new, &earlier).await.unwrap();
    assert_eq!(active(&stores[0]).await, *old.version());
    assert_eq!(deployment.count("bundles").await, 1);
}

#[tokio::test]
async fn an_operators_own_bundle_outlasts_an_upgrade() {
    let (deployment, [own, _]) = (Deployment::new().await, small_bundles());
    let store = deployment.store().await;
    store.add_bundle(&own, false).await.unwrap();
    store.activate_bundle(own.version(), false).await.unwrap();

    let served = deployment.serve(&[]);
    assert_eq!(served.object("bundles inspect --active")["version"], own.version().0);
    served.run(&format!("bundles inspect {}", STARTER.version())).assert_error("bundle");
}
